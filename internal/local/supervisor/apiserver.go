package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// apiServerRole runs kube-apiserver. port is zero for the one that the layout has.
type apiServerRole struct{ port int }

func newAPIServer(want *desired, port int) *unit {
	return newUnit(want.SlotOf(kubebin.APIServer), kubebin.APIServer, apiServerRole{port})
}

func (r apiServerRole) portIn(want *desired) int { return cmp.Or(r.port, want.Port(kubebin.APIServer)) }

func (r apiServerRole) url(want *desired) string { return layout.URLAt(r.portIn(want)) }

func (apiServerRole) wanted(want *desired) bool { return !want.Quiesced() }

// prepare waits for the shards that it needs, as a pod's init container does.
func (r apiServerRole) prepare(ctx context.Context, want *desired) (*exec.Cmd, error) {
	for _, s := range want.Shards {
		if want.Record.Shard(s.Name).Phase == record.Founding {
			return nil, fmt.Errorf("shard %s is being founded", s.Name)
		}
		if !want.Awaits(s) {
			continue
		}
		switch err := want.CheckServing(ctx, s); {
		case errors.Is(err, etcdcluster.ErrWrongShard):
			return nil, hopeless{fmt.Errorf("%w; put the shard's own volumes back in %s", err, want.Dir)}
		case err != nil:
			return nil, err
		}
	}
	if want.Routed {
		if err := probeRouter(ctx, want); err != nil {
			return nil, err
		}
	}
	return exec.Command(want.release.Programs[kubebin.APIServer], want.FlagsAt(kubebin.APIServer, r.portIn(want))...), nil
}

func (r apiServerRole) settle(ctx context.Context, want *desired) error {
	return want.ProbeAt(ctx, kubebin.APIServer, r.url(want))
}

// replaceServer starts a successor beside an outdated apiserver, which serves on until that is ready.
// The caller holds mu.
func (s *supervisor) replaceServer(held bool) error {
	server := s.programs()[0]
	switch needed := server.outdated() && !held && !s.desired.Quiesced(); {
	case s.promoting:
		s.next.desired = s.desired // for its next start, if it should end
	case !needed && s.next != nil:
		s.retire(s.next)
		s.next = nil
	case !needed:
	case !server.run.ready:
		s.end(server, forConfiguration) // it has no clients
	case s.next != nil:
		if s.next.desired = s.desired; s.next.outdated() {
			s.end(s.next, forConfiguration)
		}
	case s.former == nil:
		port, err := s.ports.Free()
		if err != nil {
			return err
		}
		s.next = newAPIServer(s.desired, port)
		s.next.slot += layout.NextSuffix
		s.startUnits(s.desired, s.next)
		s.announce() // the front is wanted now
	}
	return nil
}

// promote sends clients to the successor once that is ready, and ends its predecessor.
func (s *supervisor) promote(ctx context.Context, p *plane.Plane) error {
	var next *unit
	s.locked(func() {
		if s.next != nil && s.next.serves() && (s.promoting || !s.next.outdated()) && s.former == nil {
			next, s.promoting = s.next, true
		}
	})
	if next == nil {
		return nil
	}
	number, port := p.Record.ServerSet(), next.role.(apiServerRole).port
	if err := s.changePorts(func(ports layout.Ports) layout.Ports { return ports.WithBackend(number, port) }); err != nil {
		return err
	}
	if err := cmp.Or(s.place(p).TakeTraffic(), s.dir.AwaitFront(ctx)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The one that serves always has the same slot, by which other programs find it.
	old := s.servers[number]
	serving, former := string(s.dir.Slot(old.slot)), string(s.dir.Slot(old.slot+layout.FormerSuffix))
	if err := cmp.Or(os.RemoveAll(former), os.Link(serving, former), os.Rename(string(s.dir.Slot(next.slot)), serving)); err != nil {
		return err
	}
	s.log.Info("replaced "+forConfiguration, "process", old.name)
	next.slot, old.slot = old.slot, old.slot+layout.FormerSuffix
	s.servers[number], s.next, s.promoting = next, nil, false
	s.retire(old)
	return nil
}

// retire ends an apiserver for good, and lists it as the former one until it has. The caller holds mu.
func (s *supervisor) retire(u *unit) {
	if s.former = u; u.run != nil {
		u.run.stopping = true
	}
	s.helpers.Go(func() {
		endUnits(u)
		s.locked(func() { s.former = nil })
		s.wake()
	})
}

func (s *supervisor) StopServers(_ context.Context, m *record.Move) (string, error) {
	failpoint.Reach("dismissing")
	slot := layout.APIServerSlot(m.ServerSet())
	var server, router *unit
	s.locked(func() {
		server, router = s.servers[m.ServerSet()], s.routers[m.ServerSet()]
		delete(s.servers, m.ServerSet())
		delete(s.routers, m.ServerSet())
	})
	if server != nil {
		endUnits(server)
		endUnits(router)
	}
	return s.left(slot), nil
}
