package supervisor

import (
	"context"
	"sync"
	"time"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/reconcile"
)

// startSidecar does for the shard what each pod's sidecar does: it defragments the members that are due,
// and bounds the data that is set aside on their volumes.
func (k *shardUnits) startSidecar() {
	ctx, cancel := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	loops.Go(func() { k.keepDefragmenting(ctx) })
	loops.Go(func() { member.KeepPruning(ctx, k.volumes, k.cluster) })
	k.stopSidecar = func() {
		cancel()
		loops.Wait()
	}
}

func (k *shardUnits) volumes() (paths []string) {
	s := k.current().shard(k.name)
	for _, name := range s.MemberNames() {
		paths = append(paths, k.s.dir.Volume(s, name))
	}
	return paths
}

func (k *shardUnits) cluster() (etcdcluster.Cluster, error) {
	want := k.current()
	return want.Cluster(want.shard(k.name))
}

func (k *shardUnits) keepDefragmenting(ctx context.Context) {
	for checked := time.Now(); delay.Sleep(ctx, time.Second); {
		want := k.current()
		if time.Since(checked) < want.Defrag.Interval {
			continue
		}
		if err := k.defragmentIfDue(ctx, want); err != nil && ctx.Err() == nil {
			k.s.log.Warn("defragmentation failed and will be tried again", "shard", k.name, "error", err)
		}
		checked = time.Now()
	}
}

func (k *shardUnits) defragmentIfDue(ctx context.Context, want *desired) error {
	s := want.shard(k.name)
	if want.Built(s).Shrinking() {
		return nil
	}
	target, err := want.DefragTarget(s, want.Defrag.Thresholds)
	if err != nil {
		return err
	}
	switch step, err := target.Next(ctx); {
	case err != nil || step.Action == defrag.Done:
		return err
	case !step.Acts():
		k.s.log.Warn("not defragmenting", "shard", k.name, "reason", step.Reason)
		return nil
	}
	return k.s.Lock(ctx, s, reconcile.ToDefragment, func(ctx context.Context) error {
		results, err := target.Run(ctx)
		if len(results) > 0 {
			k.s.log.Info("defragmented", "shard", k.name, "result", defrag.Summary(results))
		}
		return err
	})
}
