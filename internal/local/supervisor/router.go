package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"slices"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/router"
)

// routerFailureThreshold is how many probes in a row a router may fail, as on pods, before it is restarted.
const routerFailureThreshold = 5

// routerRole runs the router of one layout's apiservers.
type routerRole struct{ s *supervisor }

func newRouter(s *supervisor, number int) *unit {
	return newUnit(layout.RouterSlot(number), router.Name, routerRole{s})
}

// wanted stays true for as long as an apiserver that was started with it runs.
func (r routerRole) wanted(want *desired) bool {
	needs := func(u *unit) bool {
		return u.run != nil && u.run.began.Routed && u.run.began.Record.ServerSet() == want.Record.ServerSet()
	}
	return want.Routed && !want.Quiesced() || slices.ContainsFunc(r.s.apiServers(), needs)
}

func (routerRole) prepare(_ context.Context, want *desired) (*exec.Cmd, error) {
	return proc.Self(append([]string{router.Name}, want.RouterFlags()...)...)
}

func (routerRole) settle(ctx context.Context, want *desired) error { return probeRouter(ctx, want) }

func probeRouter(ctx context.Context, want *desired) error {
	_, err := askRouter(ctx, want)
	return err
}

func askRouter(ctx context.Context, want *desired) (status router.Status, _ error) {
	ctx, cancel := context.WithTimeout(ctx, probeInterval)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+router.Name+router.StatusPath, nil)
	if err != nil {
		return status, err
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", want.StatusSocket())
	}
	response, err := (&http.Transport{DisableKeepAlives: true, DialContext: dial}).RoundTrip(request)
	if err != nil {
		return status, fmt.Errorf("the router does not answer; its log is %s", want.Dir.Log(layout.RouterSlot(want.Record.ServerSet())))
	}
	err = json.NewDecoder(response.Body).Decode(&status)
	return status, errors.Join(err, response.Body.Close())
}

// Router asks the one that the plane's apiservers share.
func (s *supervisor) Router(ctx context.Context, _ observed.Instance) (router.Status, error) {
	var want *desired
	s.locked(func() { want = s.desired })
	return askRouter(ctx, want)
}

// Hurry has nothing to do, as the router reads the record's own file.
func (*supervisor) Hurry(context.Context, observed.Instance) error { return nil }

// checkRouter restarts one that has ceased to answer.
func (s *supervisor) checkRouter(ctx context.Context, u *unit, r *run) {
	s.noteProbe(u, r, probeRouter(ctx, r.began), routerFailureThreshold)
	s.locked(func() {
		if u.run == r && r.failing != "" {
			s.end(u, "because it does not answer")
		}
	})
}
