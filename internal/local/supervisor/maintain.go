package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
)

// maintain takes a shard through its changes and defragments the members that are due, until ctx ends.
func (k *shardManager) maintain(ctx context.Context) {
	s := k.s
	for checked := time.Now(); s.pause(ctx, tick); {
		if !k.serves() {
			continue
		}
		var err error
		if want := k.current(); k.unsettled() && !k.waitsForMove() {
			err = k.converge(ctx)
			k.conclude(want, err)
		}
		// Also after a refusal, which a smaller database may lift.
		if time.Since(checked) >= s.want().Defrag.Interval {
			err, checked = errors.Join(err, s.defragIfDue(ctx, k.current(), k.shard)), time.Now()
		}
		if err != nil && ctx.Err() == nil {
			s.log.Warn("maintenance failed and will be tried again", "shard", k.shard, "error", err)
			s.pause(ctx, retryAfter)
		}
	}
}

// retryAfter leaves the shard's lock to others between attempts.
const retryAfter = 2 * time.Second

// conclude reports how an attempt ended that began under want.
func (k *shardManager) conclude(want *desired, err error) {
	k.s.update(func() {
		k.waiting, k.refusal = "", ""
		if err == nil {
			return
		}
		k.waiting = err.Error()
		// A later spec gets an attempt of its own.
		if errors.As(err, new(refused)) && want.Generation == k.s.desired.Generation {
			k.refusal = k.waiting
		}
	})
}

func (s *supervisor) defragIfDue(ctx context.Context, want *desired, shard string) error {
	target, err := want.DefragTarget(want.shard(shard), want.Defrag.Thresholds)
	if err != nil {
		return err
	}
	step, err := target.Next(ctx)
	if err != nil || step.Action == defrag.Done {
		return err
	}
	if !step.Acts() {
		s.log.Warn("not defragmenting", "shard", shard, "reason", step.Reason)
		return nil
	}
	unlock, err := s.dir.LockShard(ctx, shard, func() {})
	if err != nil {
		return err
	}
	defer unlock()
	results, err := target.Run(ctx)
	if len(results) > 0 {
		s.log.Info("defragmented", "shard", shard, "result", defrag.Summary(results))
	}
	return err
}
