package sidecar

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/defrag"
	"github.com/shardplane/shardplane/internal/etcdcluster"
	"github.com/shardplane/shardplane/internal/maintenance"
	"github.com/shardplane/shardplane/internal/member"
)

type defragmenter struct {
	member     string
	cluster    func() (etcdcluster.Cluster, error)
	thresholds defrag.Thresholds
	room       func(context.Context, etcdcluster.Member) (int64, error)
	lock       maintenance.Lock
	report     *reporter
}

func (d *defragmenter) run(ctx context.Context, interval time.Duration) {
	for {
		// The jitter keeps a fleet that started together from pausing together.
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(interval, 0.2)):
		}
		switch err := d.check(ctx); {
		case errors.Is(err, maintenance.ErrBusy):
			slog.Info("not defragmenting now", "cause", err)
		case err != nil && ctx.Err() == nil:
			d.report.failed(ctx, err)
		}
	}
}

// check stands for election only when its own member is due and something can be done about it,
// so that an idle fleet writes nothing. The winner then serves every member of the shard.
func (d *defragmenter) check(ctx context.Context) error {
	cluster, err := d.cluster()
	if err != nil {
		return err
	}
	own := cluster
	own.Members = slices.DeleteFunc(slices.Clone(cluster.Members), func(m etcdcluster.Member) bool { return m.Name != d.member })
	shard := defrag.Shard{Cluster: cluster, Thresholds: d.thresholds, Room: d.room}
	step := defrag.Step{Action: defrag.Done}
	if d.thresholds.Due(own.Observe(ctx).Member(d.member)) {
		if step, err = shard.Next(ctx); err != nil {
			return err
		}
	}
	d.report.checked(ctx, step)
	if !step.Acts() {
		return nil
	}
	return d.lock.Hold(ctx, func(term context.Context) error {
		results, err := shard.Run(term)
		for _, result := range results {
			d.report.defragmented(ctx, result)
		}
		return err
	})
}

// promote returns once the member votes. Only the init container makes a member a learner, so
// this is needed once in a pod's life.
func promote(ctx context.Context, connect func() (etcdcluster.Cluster, error), name string) {
	var logged string
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		cluster, err := connect()
		if err == nil {
			err = member.Promote(ctx, cluster, name)
		}
		if err != nil && err.Error() != logged {
			logged = err.Error()
			slog.Info("waiting for the member to vote", "cause", err)
		}
		return err == nil, nil
	})
}
