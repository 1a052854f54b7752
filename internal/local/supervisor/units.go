package supervisor

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/support/shard"
)

func (s *supervisor) declareUnits() {
	for _, name := range []string{kubebin.ControllerManager, kubebin.Scheduler} {
		s.controllers = append(s.controllers, &unit{name: name, role: controllerRole{name: name}, after: s.apiServer})
	}
	s.mover, s.front = &unit{name: layout.Mover, role: moverRole{}}, &unit{name: layout.Front, role: frontRole{}}
}

// adopt makes want what should run, and starts the units that are new in it. Only a move ends
// units, once that is safe. The caller holds mu.
func (s *supervisor) adopt(want *desired) {
	s.desired = want
	if want.other != nil {
		s.startLayout(want.other, want.Record.Move.In(v1alpha1.MoveSwitching))
	}
	s.startLayout(want, true)
	s.startUnits(want, s.controllers...)
	s.startUnits(want, s.mover, s.front)
	for _, u := range []*unit{s.mover, s.front} {
		if u.run != nil && (!u.role.wanted(want) || u.report().Outdated) {
			u.run.stopping = true
			u.run.stop()
		}
	}
}

func (s *supervisor) startLayout(want *desired, withServer bool) {
	for _, sh := range want.ManagedShards() {
		k := s.managerOf(sh)
		if k == nil {
			k = newShardManager(s, sh)
			s.shardManagers = append(s.shardManagers, k)
			defer k.startLoops()
		}
		s.startUnits(want, k.units...)
	}
	if number := want.Record.Layout; withServer {
		if s.servers[number] == nil {
			s.servers[number] = &unit{name: layout.APIServerSlot(number), role: apiServerRole{s}}
		}
		s.startUnits(want, s.servers[number])
	}
}

func (k *shardManager) startLoops() {
	ctx, cancel := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	loops.Go(func() { k.maintain(ctx) })
	loops.Go(func() { k.heal(ctx) })
	loops.Go(func() { k.prune(ctx) })
	k.stopLoops = func() {
		cancel()
		loops.Wait()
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

// endUnits ends units for good, and waits for that.
func endUnits(units ...*unit) {
	for _, u := range units {
		u.stop()
	}
	for _, u := range units {
		<-u.done
	}
}

// stopAll ends each before what it depends on, so that none waits for an answer that cannot come.
// Nothing else may be changing which units there are.
func (s *supervisor) stopAll() {
	s.mu.Lock()
	shardManagers, servers := slices.Clone(s.shardManagers), slices.Collect(maps.Values(s.servers))
	s.mu.Unlock()
	var members []*unit
	for _, k := range shardManagers {
		k.stopLoops()
		members = append(members, k.units...)
	}
	endUnits(append([]*unit{s.mover}, s.controllers...)...)
	endUnits(servers...)
	endUnits(append(members, s.front)...)
}

func (s *supervisor) apiServer() *unit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.programs()[0]
}

func (s *supervisor) servingManagers() []*shardManager {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.managersOf(s.desired)
}

// The callers of the rest hold mu.

func (s *supervisor) managerOf(sh shard.Shard) *shardManager {
	if i := slices.IndexFunc(s.shardManagers, func(k *shardManager) bool { return k.shard == sh.Name && k.generation == sh.Generation }); i >= 0 {
		return s.shardManagers[i]
	}
	return nil
}

func (s *supervisor) managersOf(want *desired) (shardManagers []*shardManager) {
	for _, sh := range want.ManagedShards() {
		shardManagers = append(shardManagers, s.managerOf(sh))
	}
	return shardManagers
}

// programs has the unit of each of layout.Programs.
func (s *supervisor) programs() []*unit {
	return append([]*unit{s.servers[s.desired.Record.Layout]}, s.controllers...)
}

// serving returns the units of the layout that serves.
func (s *supervisor) serving() (units []*unit) {
	for _, k := range s.managersOf(s.desired) {
		units = append(units, k.units...)
	}
	return append(units, s.programs()...)
}
