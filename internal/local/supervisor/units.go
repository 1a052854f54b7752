package supervisor

import (
	"context"
	"maps"
	"slices"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/support/shard"
)

func (s *supervisor) declareUnits() {
	for _, name := range []string{kubebin.ControllerManager, kubebin.Scheduler} {
		u := newUnit(name, name, controllerRole{s, name})
		u.grace = controllerGrace
		u.after = func() *unit { return s.programs()[0] }
		s.controllers = append(s.controllers, u)
	}
	s.mover, s.front = newUnit(layout.Mover, layout.Mover, moverRole{}), newUnit(layout.Front, layout.Front, frontRole{s})
	s.recorder = newUnit(layout.Recorder, layout.Recorder, recorderRole{})
}

// The callers of all but stopAll and endUnits hold mu.

// adopt makes want what should run, and starts the units that are new in it. Only a move ends units, once that is safe.
func (s *supervisor) adopt(want *desired) {
	if want.differs(s.desired) {
		s.announce()
	}
	s.desired = want
	if want.other != nil {
		s.startLayout(want.other, want.Record.Move.SwitchesServers())
	}
	s.startLayout(want, true)
	s.startUnits(want, s.controllers...)
	s.startUnits(want, s.recorder, s.mover, s.front)
	for _, u := range s.routers {
		if !u.role.wanted(u.desired) {
			s.dismiss(u)
		}
	}
	for _, u := range []*unit{s.recorder, s.mover, s.front} {
		if !u.role.wanted(want) || u.outdated() {
			s.dismiss(u)
		}
	}
}

func (s *supervisor) startLayout(want *desired, withServer bool) {
	for _, sh := range want.ManagedShards() {
		k := s.unitsOf(sh)
		if k == nil {
			k = newShardUnits(s, sh)
			s.shards = append(s.shards, k)
			defer k.startSidecar()
		}
		s.startUnits(want, k.units...)
		for _, u := range k.units {
			if !u.role.wanted(want) {
				u.forget()
				s.dismiss(u)
			}
		}
	}
	if number := want.Record.ServerSet(); withServer {
		if s.servers[number] == nil {
			s.servers[number], s.routers[number] = newAPIServer(want, 0), newRouter(s, number)
		}
		s.startUnits(want, s.routers[number], s.servers[number])
	}
}

// startUnits gives units what they should run with, and keeps them running from now on.
func (s *supervisor) startUnits(want *desired, units ...*unit) {
	for _, u := range units {
		if u.desired = want; u.done != nil {
			continue
		}
		var ctx context.Context
		ctx, u.stop = context.WithCancel(context.Background())
		u.done = make(chan struct{})
		go func() {
			defer close(u.done)
			s.keepRunning(ctx, u)
		}()
	}
}

// replaceOutdated restarts those of Kubernetes' programs that are not held, each after what it depends on.
// Members are for package reconcile to restart.
func (s *supervisor) replaceOutdated(held map[string]string) error {
	err := s.replaceServer(held[kubebin.APIServer] != "")
	server := s.programs()[0]
	serverIsCurrent := server.serves() && !server.outdated() && s.former == nil
	for _, u := range s.programs() {
		switch {
		case u.run != nil && s.desired.Quiesced():
			s.end(u, "once the plane is no longer quiesced")
		case u != server && u.outdated() && held[u.name] == "" && serverIsCurrent:
			s.end(u, forConfiguration)
		}
	}
	return err
}

func (s *supervisor) forgetFailures() {
	for _, u := range s.units() {
		u.failure, u.falseStarts = "", 0
	}
}

func (s *supervisor) unitsOf(sh shard.Shard) *shardUnits {
	if i := slices.IndexFunc(s.shards, func(k *shardUnits) bool { return k.name == sh.Name && k.generation == sh.Generation }); i >= 0 {
		return s.shards[i]
	}
	return nil
}

// programs has the unit of each of layout.Programs.
func (s *supervisor) programs() []*unit {
	server := s.servers[s.desired.Record.ServerSet()]
	if server == nil { // a restore has ended it, and no pass has applied the new layout
		server = newAPIServer(s.desired, 0)
		server.desired = s.desired
	}
	return append([]*unit{server}, s.controllers...)
}

// apiServers are those of every layout, with any that is coming or going.
func (s *supervisor) apiServers() []*unit {
	all := append(slices.Collect(maps.Values(s.servers)), s.next, s.former)
	return slices.DeleteFunc(all, func(u *unit) bool { return u == nil })
}

func (s *supervisor) routerUnits() []*unit { return slices.Collect(maps.Values(s.routers)) }

func (s *supervisor) members() (all []*unit) {
	for _, k := range s.shards {
		all = append(all, k.units...)
	}
	return all
}

func (s *supervisor) units() []*unit {
	return slices.Concat(s.members(), s.routerUnits(), s.apiServers(), s.controllers, []*unit{s.recorder, s.mover, s.front})
}

// stopAll ends each before what it depends on, so that none waits for an answer that cannot come.
func (s *supervisor) stopAll() {
	s.mu.Lock()
	shards, servers, routers, members := slices.Clone(s.shards), s.apiServers(), s.routerUnits(), s.members()
	s.mu.Unlock()
	if s.desired == nil {
		return
	}
	for _, k := range shards {
		k.stopSidecar()
	}
	endUnits(append([]*unit{s.mover}, s.controllers...)...)
	endUnits(servers...)
	endUnits(append(routers, s.recorder)...)
	endUnits(append(members, s.front)...)
}

// endUnits ends units for good, and waits for that.
func endUnits(units ...*unit) {
	for _, u := range units {
		u.stop()
	}
	for _, u := range units {
		<-u.done
	}
}
