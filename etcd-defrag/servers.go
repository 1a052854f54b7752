package sidecar

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/kube/podnet"
)

// relay passes on what etcd serves on loopback.
type relay struct {
	etcdURL string
	client  *http.Client
}

func newRelay(etcdURL string) relay {
	return relay{etcdURL: etcdURL, client: &http.Client{Transport: &http.Transport{}, Timeout: 10 * time.Second}}
}

// probes serves kubelet, the operator and the other members' sidecars, in the clear. It gives away no data.
func (r relay) probes(volume, uid string, own func(context.Context) (etcdcluster.MemberState, error), drained func() bool) http.Handler {
	mux := http.NewServeMux()
	// A read blocks for as long as a defragmentation lasts, and that is no reason to kill a member.
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, req *http.Request) { r.pass(w, req, "/livez?exclude=serializable_read") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, req *http.Request) {
		if drained() {
			http.Error(w, "the member is out of service, to be defragmented", http.StatusServiceUnavailable)
			return
		}
		r.pass(w, req, "/readyz")
	})
	mux.Handle("GET "+podnet.DiskPath, podnet.ServeDisk(uid, func(ctx context.Context) (member.Disk, error) {
		free, err := defrag.FreeBytes(volume)
		return member.Disk{FreeBytes: free, Revision: r.revision(ctx)}, err
	}))
	mux.Handle("GET "+podnet.CalmPath, podnet.ServeCalm(uid, func(ctx context.Context) (bool, error) {
		free, diskErr := defrag.FreeBytes(volume)
		state, err := own(ctx)
		return state.Calm() && free >= defrag.LogSegment, errors.Join(diskErr, err)
	}))
	return mux
}

// revision is zero if etcd does not say. Only its metrics do, when it has started without a quorum.
func (r relay) revision(ctx context.Context) int64 {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	resp, err := r.get(ctx, "/metrics")
	if err != nil {
		return 0
	}
	defer func() { _ = resp.Body.Close() }()
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		if value, found := strings.CutPrefix(lines.Text(), "etcd_debugging_mvcc_current_revision "); found {
			revision, _ := strconv.ParseFloat(value, 64) // revisions stay below 2^53
			return int64(revision)
		}
	}
	return 0
}

func (r relay) get(ctx context.Context, path string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.etcdURL+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	return r.client.Do(req)
}

// metrics serves etcd's metrics followed by the sidecar's own.
func (r relay) metrics(own prometheus.Gatherer) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, req *http.Request) {
		families, err := own.Gather()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		if !r.pass(w, req, "/metrics") {
			return
		}
		for _, family := range families {
			_, _ = expfmt.MetricFamilyToText(w, family) // the caller has gone
		}
	})
	return mux
}

// pass answers with etcd's answer at path, and reports whether that was a success.
func (r relay) pass(w http.ResponseWriter, incoming *http.Request, path string) bool {
	resp, err := r.get(incoming.Context(), path)
	if err != nil {
		http.Error(w, "etcd does not answer", http.StatusServiceUnavailable)
		return false
	}
	defer func() { _ = resp.Body.Close() }()
	w.Header().Set("Content-Type", resp.Header.Get("Content-Type"))
	w.WriteHeader(resp.StatusCode)
	_, err = io.Copy(w, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}

// serve runs a server until ctx ends. With a nil config it speaks plain HTTP.
func serve(ctx context.Context, address string, config *tls.Config, handler http.Handler) (err error) {
	server := &http.Server{Addr: address, Handler: handler, TLSConfig: config, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if config == nil {
		err = server.ListenAndServe()
	} else {
		err = server.ListenAndServeTLS("", "")
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
