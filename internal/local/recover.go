package local

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// Recover has a shard rebuilt. It starts a stopped plane, which `local up` does not leave running without every quorum.
func (p *Plane) Recover(ctx context.Context, shard, from string, step func(string)) (summary string, err error) {
	dir := p.layout.Dir
	unlock, err := dir.Lock(ctx, func() { step(waitingForLock) })
	if err != nil {
		return "", err
	}
	defer unlock()
	// Whatever is wrong with the request, the plane need not start for it to be refused.
	if s, unknown := p.layout.Shard(shard); unknown == nil && s.Managed() && !p.layout.Spec.Hibernated && !p.running() {
		defer func() {
			if err != nil {
				err = errors.Join(err, stopAll(context.WithoutCancel(ctx), dir))
			}
		}()
		if err := p.startForRecovery(ctx, shard, step); err != nil {
			return "", err
		}
	}
	return request.Plane{Target: p}.Recover(ctx, shard, from, step)
}

// startForRecovery returns once the shard has shown whether it can do without.
func (p *Plane) startForRecovery(ctx context.Context, shard string, step func(string)) error {
	step("Starting the plane")
	release, err := layout.FindRelease(ctx, versionToRun(p.layout.Plane), io.Discard)
	if err != nil {
		return err
	}
	l := launch{dir: p.layout.Dir, request: layout.Request{ID: rand.Text(), Release: release}}
	if err := l.dir.SaveRequest(l.request); err != nil {
		return err
	}
	if err := l.startSupervisor(ctx); err != nil {
		return err
	}
	return l.poll(ctx, func(report layout.Report) (bool, error) {
		shown := slices.ContainsFunc(report.Status.Shards, func(s v1alpha1.ShardStatus) bool {
			return s.Name == shard && (s.Available || s.Healing != nil || s.Rollout != nil && s.Rollout.Phase == v1alpha1.RolloutStalled)
		})
		return shown, nil
	})
}
