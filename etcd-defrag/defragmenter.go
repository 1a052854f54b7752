package sidecar

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/kube/maintenance"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// readShard reads the shard's part of the record. It is called only when there is work to do.
type readShard func(context.Context) (*record.Shard, error)

type defragmenter struct {
	member string
	// cluster has every member that the shard can have, and built says how many it has.
	cluster    func() (etcdcluster.Cluster, error)
	built      readShard
	thresholds defrag.Thresholds
	target     func(etcdcluster.Cluster, defrag.Thresholds) defrag.Shard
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
	shard := d.target(cluster, d.thresholds)
	step := defrag.Step{Action: defrag.Done}
	if d.thresholds.Due(observeOne(ctx, cluster, d.member)) {
		built, err := d.built(ctx)
		if err != nil || built.Shrinking() {
			return err
		}
		shard.Cluster.Members = cluster.Members[:built.Replicas]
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
func promote(ctx context.Context, connect func() (etcdcluster.Cluster, error), read readShard, name string) {
	var logged string
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		cluster, err := connect()
		if err == nil {
			err = promoteOnce(ctx, cluster, read, name)
		}
		if err != nil && err.Error() != logged {
			logged = err.Error()
			slog.Info("waiting for the member to vote", "cause", err)
		}
		return err == nil, nil
	})
}

func promoteOnce(ctx context.Context, cluster etcdcluster.Cluster, read readShard, name string) error {
	switch own := observeOne(ctx, cluster, name); {
	case own.Healthy:
		return nil
	case !own.Learner:
		return errors.New(name + " " + own.Problem)
	}
	built, err := read(ctx)
	if err != nil {
		return err
	}
	if !built.HasMember(slices.IndexFunc(cluster.Members, func(m etcdcluster.Member) bool { return m.Name == name })) {
		return errors.New(name + " is leaving")
	}
	cluster.Members = cluster.Members[:built.Replicas]
	return member.Promote(ctx, cluster, name)
}

func observeOne(ctx context.Context, cluster etcdcluster.Cluster, name string) etcdcluster.MemberState {
	cluster.Members = slices.DeleteFunc(slices.Clone(cluster.Members), func(m etcdcluster.Member) bool { return m.Name != name })
	return cluster.Observe(ctx).Member(name)
}
