package objstore

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

type abandonKey struct{}

// operation returns the context for one call of a Store. A stall ends the whole of it, as a retry
// would only wait as long again.
func operation(ctx context.Context) (_ context.Context, release func()) {
	ctx, abandon := context.WithCancelCause(ctx)
	return context.WithValue(ctx, abandonKey{}, abandon), func() { abandon(nil) }
}

// stallGuard abandons an operation whose peer makes no progress. Only time spent waiting for the
// peer counts, so the caller may produce and consume as slowly as it likes.
type stallGuard struct {
	next  http.RoundTripper
	limit time.Duration
}

func (a Access) guard(next http.RoundTripper) stallGuard {
	return stallGuard{next: next, limit: cmp.Or(a.StallLimit, time.Minute)}
}

func (g stallGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	abandon, guarded := request.Context().Value(abandonKey{}).(context.CancelCauseFunc)
	if !guarded {
		return g.next.RoundTrip(request)
	}
	stalled := func() {
		abandon(fmt.Errorf("%s made no progress for %s; check the store and the network to it", request.URL.Host, g.limit))
	}

	// The transport may go on reading the request after an early answer, and so restart the timer.
	answered, answer := context.WithCancel(context.Background())
	defer answer()
	timer := time.AfterFunc(g.limit, func() {
		if answered.Err() == nil {
			stalled()
		}
	})
	defer timer.Stop()
	sent := *request
	if sent.Body != nil && sent.Body != http.NoBody {
		sent.Body = sending{sent.Body, timer, g.limit}
	}
	response, err := g.next.RoundTrip(&sent)
	if err == nil {
		response.Body = receiving{response.Body, stalled, g.limit}
	}
	return response, err
}

// sending counts it as progress when the transport comes back for more.
type sending struct {
	io.ReadCloser
	timer *time.Timer
	limit time.Duration
}

func (s sending) Read(p []byte) (int, error) {
	s.timer.Reset(s.limit)
	return s.ReadCloser.Read(p)
}

type receiving struct {
	io.ReadCloser
	stalled func()
	limit   time.Duration
}

func (r receiving) Read(p []byte) (int, error) {
	defer time.AfterFunc(r.limit, r.stalled).Stop()
	return r.ReadCloser.Read(p)
}
