package main

import (
	"bytes"
	"encoding/json"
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

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return // the operator has gone
	}
	answer := h.answer(req, body)
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()) // the operator has gone
}

func (h *hosted) answer(req *http.Request, body []byte) *httptest.ResponseRecorder {
	key := req.Method + " " + req.URL.Path
	if req.Method == http.MethodPost {
		key += " " + string(body) // only that names the object
	}
	if known, ok := h.answers.Load(key); ok {
		return known.(*httptest.ResponseRecorder)
	}
	h.first.Lock()
	defer h.first.Unlock()
	if known, ok := h.answers.Load(key); ok {
		return known.(*httptest.ResponseRecorder)
	}
	answer := httptest.NewRecorder()
	req.Body = io.NopCloser(bytes.NewReader(body))
	h.real.ServeHTTP(answer, req)
	if req.Method == http.MethodPatch && strings.Contains(req.URL.Path, "/deployments/") {
		h.makePods(req, answer.Body.Bytes())
	}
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

// makePods reports a Deployment as its controller would in a cluster without workers.
func (h *hosted) makePods(applied *http.Request, deployment []byte) {
	var d appsv1.Deployment
	if json.Unmarshal(deployment, &d) != nil || d.Spec.Replicas == nil {
		return // it was refused, as the operator will say
	}
	patch := fmt.Sprintf(`{"status":{"replicas":%d}}`, *d.Spec.Replicas)
	req := httptest.NewRequestWithContext(applied.Context(), http.MethodPatch, applied.URL.Path+"/status", strings.NewReader(patch))
	req.Header.Set("Content-Type", string(types.MergePatchType))
	h.real.ServeHTTP(httptest.NewRecorder(), req)
}
