package reconcile

import (
	"context"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/etcd/stats"
)

// Etcd is one shard's members.
type Etcd interface {
	heal.Etcd
	// Direct is for a move, which reads and writes keys.
	Direct() etcdcluster.Cluster
}

// Reach returns the Etcd of real members.
func Reach(target defrag.Shard) Etcd { return realEtcd{target.Cluster, target} }

type realEtcd struct {
	etcdcluster.Cluster
	target defrag.Shard
}

func (e realEtcd) Direct() etcdcluster.Cluster { return e.Cluster }

func (e realEtcd) DefragmentAll(ctx context.Context) ([]defrag.Result, error) {
	e.target.Thresholds = defrag.Thresholds{}
	return e.target.Run(ctx)
}

func (e realEtcd) LargestKinds(ctx context.Context, m etcdcluster.Member, keyPrefix string) string {
	kinds, err := stats.Take(ctx, e.Cluster, m, keyPrefix)
	if err != nil {
		return ""
	}
	return kinds.Largest(3)
}
