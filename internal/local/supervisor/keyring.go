package supervisor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// rotateKeyring takes the keys of Secrets a step further whenever the apiserver has the last, until ctx ends.
func (s *supervisor) rotateKeyring(ctx context.Context) {
	for s.pause(ctx, tick) {
		var failure string
		err := s.advanceKeyring(ctx)
		if err != nil {
			failure = err.Error()
		}
		s.mu.Lock()
		changed := failure != s.rewriteFailure
		s.mu.Unlock()
		if changed {
			s.update(func() { s.rewriteFailure = failure })
		}
		if err != nil && ctx.Err() == nil {
			s.log.Warn("a change of the key for Secrets failed and will be tried again", "error", err)
			sleep(ctx, retryAfter)
		}
	}
}

func (s *supervisor) advanceKeyring(ctx context.Context) error {
	s.mu.Lock()
	want, seen := s.desired, s.keyringObservation()
	s.mu.Unlock()
	ring := want.keyring
	if ring.Phase == v1alpha1.EncryptionRewrite && seen.Lagging == "" {
		admin, err := s.dir.Admin()
		if err == nil {
			admin.Timeout = time.Minute
			err = encryption.Rewrite(ctx, admin)
		}
		if seen.Rewritten = true; err != nil {
			return err
		}
	}
	next, news := ring.Advance(want.Spec.Encryption, want.annotations[v1alpha1.RotateEncryptionAnnotation], seen)
	if news == "" {
		return nil
	}
	err := s.amend(ctx, func(p *layout.Plane) error {
		// A restore or a rebuild may have brought Secrets back meanwhile.
		if ring.Phase != "" && encryption.Obstacle(p.Plane) != "" || ring.Round(p.Record) != ring.Round(want.Record) {
			return encryption.ErrStale
		}
		return encryption.Save(ctx, p.Dir.Keys(), ring, next)
	})
	if errors.Is(err, encryption.ErrStale) {
		return nil
	}
	if err == nil {
		s.log.Info("rotating the key for Secrets", "step", news)
	}
	return err
}

// keyringObservation says whether the apiserver has the present keys. The caller holds mu.
func (s *supervisor) keyringObservation() encryption.Observation {
	seen := encryption.Observation{Lagging: encryption.Obstacle(s.desired.Plane.Plane), Failure: s.rewriteFailure}
	if server := s.programs()[0].report(); !server.Ready || server.Outdated {
		seen.Lagging = cmp.Or(seen.Lagging, server.Waiting, kubebin.APIServer+" has yet to restart")
	}
	return seen
}
