package defrag

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// DrainPath is where a POST takes a member out of service. The answer begins once that is done, and
// the member stays out for as long as the caller keeps it open, so one that dies leaves none out.
const DrainPath = "/drain"

// Drain keeps new connections from a member, and ends those that kube-apiserver has. Each kind has one
// connection to its shard, and would stall with the member at its other end.
type Drain func(context.Context) (undrain func(), err error)

// ServeDrain answers at DrainPath. The server must admit only the shard's own clients.
func ServeDrain(drain Drain) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+DrainPath, func(w http.ResponseWriter, req *http.Request) {
		ctx, cancel := context.WithTimeout(req.Context(), memberTimeout)
		defer cancel()
		undrain, err := drain(ctx)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		defer undrain()
		if http.NewResponseController(w).Flush() == nil {
			<-ctx.Done()
		}
	})
	return mux
}

// earlierRelease is the likely cause when a member that serves cannot be asked to drain.
const earlierRelease = "if an earlier release started it, restart it on this one first"

func (s Shard) drain(ctx context.Context, m etcdcluster.Member) (undrain func(), err error) {
	endpoint, err := url.Parse(m.ClientURL + DrainPath)
	if err != nil {
		return nil, err
	}
	if s.DrainPort != 0 {
		endpoint.Host = net.JoinHostPort(endpoint.Hostname(), strconv.Itoa(s.DrainPort))
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		return s.Cluster.Dial.Open(ctx, address)
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: dial, TLSClientConfig: s.Cluster.TLS}
	resp, err := transport.RoundTrip(req) //nolint:bodyclose // undrain does
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, earlierRelease)
	}
	undrain = func() { _ = resp.Body.Close() } // there is nothing to read
	if resp.StatusCode == http.StatusOK {
		return undrain, nil
	}
	defer undrain()
	if resp.StatusCode == http.StatusNotFound {
		return nil, errors.New("it does not know how; " + earlierRelease)
	}
	reason, err := io.ReadAll(io.LimitReader(resp.Body, 4<<10))
	return nil, errors.Join(errors.New(strings.TrimSpace(string(reason))), err)
}
