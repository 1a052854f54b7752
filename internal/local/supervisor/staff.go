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
		s.staff(want.other, want.Record.Move.In(v1alpha1.MoveSwitching))
	}
	s.staff(want, true)
	s.employ(want, s.controllers...)
	s.employ(want, s.mover, s.front)
	for _, u := range []*unit{s.mover, s.front} {
		if u.run != nil && (!u.role.wanted(want) || u.report().Outdated) {
			u.run.stopping = true
			u.run.stop()
		}
	}
}

func (s *supervisor) staff(want *desired, withServer bool) {
	for _, sh := range want.ManagedShards() {
		k := s.keeperOf(sh)
		if k == nil {
			k = newKeeper(s, sh)
			s.keepers = append(s.keepers, k)
			defer k.startLoops()
		}
		s.employ(want, k.units...)
	}
	if number := want.Record.Layout; withServer {
		if s.servers[number] == nil {
			s.servers[number] = &unit{name: layout.APIServerSlot(number), role: apiServerRole{s}}
		}
		s.employ(want, s.servers[number])
	}
}

func (k *keeper) startLoops() {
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

// employ gives units what they should run with, and keeps them running from now on.
func (s *supervisor) employ(want *desired, units ...*unit) {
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

// dismiss ends units for good, and waits for that.
func dismiss(units ...*unit) {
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
	keepers, servers := slices.Clone(s.keepers), slices.Collect(maps.Values(s.servers))
	s.mu.Unlock()
	var members []*unit
	for _, k := range keepers {
		k.stopLoops()
		members = append(members, k.units...)
	}
	dismiss(append([]*unit{s.mover}, s.controllers...)...)
	dismiss(servers...)
	dismiss(append(members, s.front)...)
}

func (s *supervisor) apiServer() *unit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.programs()[0]
}

func (s *supervisor) servingKeepers() []*keeper {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keepersOf(s.desired)
}

// The callers of the rest hold mu.

func (s *supervisor) keeperOf(sh shard.Shard) *keeper {
	if i := slices.IndexFunc(s.keepers, func(k *keeper) bool { return k.shard == sh.Name && k.generation == sh.Generation }); i >= 0 {
		return s.keepers[i]
	}
	return nil
}

func (s *supervisor) keepersOf(want *desired) (keepers []*keeper) {
	for _, sh := range want.ManagedShards() {
		keepers = append(keepers, s.keeperOf(sh))
	}
	return keepers
}

// programs has the unit of each of layout.Programs.
func (s *supervisor) programs() []*unit {
	return append([]*unit{s.servers[s.desired.Record.Layout]}, s.controllers...)
}

// serving returns the units of the layout that serves.
func (s *supervisor) serving() (units []*unit) {
	for _, k := range s.keepersOf(s.desired) {
		units = append(units, k.units...)
	}
	return append(units, s.programs()...)
}
