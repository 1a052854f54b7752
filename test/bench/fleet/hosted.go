package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

// hosted stands for the API of every plane. A real apiserver answers each request the first time, and
// that answer is repeated until a write outdates it: a thousand apiservers would need other cores.
type hosted struct {
	real http.Handler
	// first keeps two planes from creating the same object.
	first   sync.Mutex
	answers sync.Map
}

func startHosted() (_ *hosted, stop func(), _ error) {
	admin, stopAPI, err := testenv.StartAPIServer(testenv.Options{Flags: []string{"--service-cluster-ip-range=10.96.0.0/16"}})
	if err != nil {
		return nil, nil, err
	}
	stop = func() { reportDeath(stopAPI()) }
	target, _ := url.Parse(admin.Host) // it has been called
	transport, err := rest.TransportFor(admin)
	if err != nil {
		stop()
		return nil, nil, err
	}
	return &hosted{real: &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}}, stop, nil
}

// ofControllers are the objects that show a plane's controllers at work. Each is given the time.
var ofControllers = map[string]string{
	leases + "kube-controller-manager":                   heldLease,
	leases + "kube-scheduler":                            heldLease,
	"/api/v1/namespaces/default/serviceaccounts/default": `{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"creationTimestamp": %q}}`,
}

const (
	leases    = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/"
	heldLease = `{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"holderIdentity": "a", "leaseDurationSeconds": 15, "renewTime": %q}}`
)

func (h *hosted) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if object, found := ofControllers[req.URL.Path]; found {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, object, time.Now().Format(metav1.RFC3339Micro)) // the operator has gone
		return
	}
	answer := h.answer(req)
	_, _ = io.Copy(io.Discard, req.Body) // so that the connection can be used again
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()) // the operator has gone
}

func (h *hosted) answer(req *http.Request) *httptest.ResponseRecorder {
	key := req.Method + " " + req.URL.Path
	if known, ok := h.answers.Load(key); ok {
		return known.(*httptest.ResponseRecorder)
	}
	h.first.Lock()
	defer h.first.Unlock()
	if known, ok := h.answers.Load(key); ok {
		return known.(*httptest.ResponseRecorder)
	}
	answer := httptest.NewRecorder()
	h.real.ServeHTTP(answer, req)
	if answer.Code < http.StatusMultipleChoices || answer.Code == http.StatusNotFound && req.Method == http.MethodGet {
		h.answers.Store(key, answer)
	}
	if req.Method != http.MethodGet {
		for known := range h.answers.Range {
			if strings.HasPrefix(known.(string), http.MethodGet+" "+req.URL.Path) {
				h.answers.Delete(known)
			}
		}
	}
	return answer
}
