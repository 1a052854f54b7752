package supervisor

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/delay"
)

// As with kubelet, a program that has served stops being ready only after several probes in a row have failed.
const (
	probeInterval    = 2 * time.Second
	failureThreshold = 2
)

func (s *supervisor) keepProbing(ctx context.Context) {
	for delay.Sleep(ctx, probeInterval) {
		s.probe(ctx, failureThreshold)
	}
}

// probe asks each of Kubernetes' programs once, at the address that its clients use.
func (s *supervisor) probe(ctx context.Context, threshold int) {
	var probes sync.WaitGroup
	s.locked(func() {
		if s.desired == nil || s.desired.Record.Move.SwitchesServers() {
			return // that address may be another apiserver's
		}
		want := s.desired
		for _, u := range s.routers {
			if r := u.run; r != nil && r.ready && !r.stopping {
				probes.Go(func() { s.checkRouter(ctx, u, r) })
			}
		}
		for _, u := range s.programs() {
			if r := u.run; r != nil && r.ready && !r.stopping {
				probes.Go(func() { s.noteProbe(u, r, want.Probe(ctx, u.workload), threshold) })
			}
		}
	})
	probes.Wait()
}

func (s *supervisor) noteProbe(u *unit, r *run, failure error, threshold int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := r.failing
	if r.failedProbes++; failure == nil {
		r.failedProbes, r.failing = 0, ""
	} else if r.failedProbes >= threshold {
		r.failing = failure.Error()
	}
	if r.failing != was {
		s.touch(u)
	}
}

// retryAll has each process that is kept from starting make another attempt, and waits a moment for those.
func (s *supervisor) retryAll(ctx context.Context) {
	asked := time.Now()
	s.locked(s.announce)
	awaited := func(u *unit) bool {
		return u.desired != nil && u.run == nil && u.role.wanted(u.desired) && u.attempted.Before(asked)
	}
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 2*time.Second, true, func(context.Context) (done bool, _ error) {
		s.locked(func() { done = !slices.ContainsFunc(s.units(), awaited) })
		return done, nil
	}) // one that takes longer is reported as it is
}
