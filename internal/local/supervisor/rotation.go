package supervisor

import (
	"context"
	"slices"

	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// rotateAuthorities takes each rotation a step further whenever every process has the last, until ctx ends.
func (s *supervisor) rotateAuthorities(ctx context.Context) {
	for s.pause(ctx, tick) {
		if err := s.advanceRotations(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn("a rotation failed and will be tried again", "error", err)
			sleep(ctx, retryAfter)
		}
	}
}

func (s *supervisor) advanceRotations(ctx context.Context) error {
	s.mu.Lock()
	want, observed := s.desired, s.observeKeys()
	s.mu.Unlock()
	if clients, frontProxy, due := want.keys.Publication(); due && observed.TakenUp {
		api, err := want.API()
		if err != nil {
			return err
		}
		if err := guest.Publish(ctx, api.CoreV1(), clients, frontProxy); err != nil {
			return err
		}
		observed.Published = true
	}
	trust := record.Trust{Rotations: slices.Clone(want.Record.Trust.Rotations)}
	changes := want.keys.Advance(&trust, want.annotations, observed)
	if len(changes) == 0 {
		return nil
	}
	return s.amend(ctx, func(p *layout.Plane) error {
		if s.want() != want {
			return nil // the next look is at what has replaced it
		}
		for _, change := range changes {
			if change.Lost {
				s.log.Warn("key material went missing", "result", change.Message)
			} else {
				s.log.Info("rotating", "step", change.Message, "failed", change.Failed)
			}
		}
		// The keys follow the record on disk, so a crash never leaves them ahead of it.
		p.Record.Trust = trust
		return p.Dir.SaveRecord(p.Record)
	})
}

// cutOff reports whether a member's run refuses the certificates that its shard has now.
func (r *run) cutOff(want *desired, shard string) bool {
	s := want.shard(shard)
	return credentials.CutOff(want.Record.Trust, s).After(credentials.CutOff(r.began.Record.Trust, s))
}

// observeKeys says whether every process has the present keys. The caller holds mu.
func (s *supervisor) observeKeys() credentials.Observation {
	if s.desired.Record.Move != nil {
		return credentials.Observation{Lagging: "kinds are being moved"}
	}
	for _, u := range s.serving() {
		switch r := u.report(); {
		case !u.role.wanted(s.desired):
		case r.Outdated:
			return credentials.Observation{Lagging: u.name + " has yet to restart"}
		case !r.Ready:
			return credentials.Observation{Lagging: u.name + " is not ready"}
		}
	}
	return credentials.Observation{TakenUp: true}
}
