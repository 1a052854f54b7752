package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// hostedPatience outlasts a new apiserver's making of its namespaces and its own Service.
const hostedPatience = 10 * time.Second

// hosted is how the last attempt at the objects for workers has ended.
type hosted struct {
	basis, problem string
	at             time.Time
}

func (d *desired) guest() guest.Input {
	return guest.Input{Plane: d.Plane.Plane, Trust: d.keys.Set.ClusterTrust()}
}

// keepHosted applies those objects when they change, and now and then, until ctx ends.
func (s *supervisor) keepHosted(ctx context.Context) {
	for failing := time.Now(); s.pause(ctx, tick); {
		s.mu.Lock()
		want, request, last, server := s.desired, s.request, s.hosted, s.programs()[0].report()
		s.mu.Unlock()
		if !server.Ready || server.Outdated || want.twoServers() || last.basis == want.hosted && time.Since(last.at) < choreInterval {
			failing = time.Now()
			continue
		}
		next := hosted{basis: want.hosted, at: time.Now()}
		admin, err := s.dir.Admin()
		if err == nil {
			_, err = guest.Apply(ctx, admin, want.guest())
		}
		if err != nil && time.Since(failing) < hostedPatience {
			continue
		} else if err != nil {
			next.problem = err.Error()
		}
		s.update(func() {
			if request == s.request { // else whoever asked is to get an attempt of their own
				s.hosted = next
				s.announce()
			}
		})
	}
}

// upgrade keeps the record's account of one, until ctx ends. updatePrograms does the restarts, in the same order.
func (s *supervisor) upgrade(ctx context.Context) {
	for s.pause(ctx, tick) {
		s.mu.Lock()
		want := s.desired
		behind := func(u *unit) bool { return !u.report().Ready || u.run.began.release.Version != want.Record.Upgrade.To }
		seen := record.UpgradeObservation{APIServers: !behind(s.programs()[0]), Controllers: !slices.ContainsFunc(s.controllers, behind), AddOns: s.hosted.basis == want.hosted}
		s.mu.Unlock()
		next := want.Record.Copy()
		if next.AdvanceUpgrade(seen); next.Upgrade == want.Record.Upgrade && next.Version == want.Record.Version {
			continue
		}
		if err := s.amend(ctx, func(p *layout.Plane) error {
			if p.Record.Upgrade == want.Record.Upgrade {
				p.Record.AdvanceUpgrade(seen)
			}
			return nil
		}); err != nil && ctx.Err() == nil {
			s.log.Warn("cannot keep the record of the upgrade", "error", err)
			sleep(ctx, retryAfter)
		}
	}
}
