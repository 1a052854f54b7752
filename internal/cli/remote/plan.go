package remote

import (
	"context"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/support/shard"
)

// Plan measures the move that a spec would cause. It changes nothing.
func (p *Plane) Plan(ctx context.Context, file *manifest.File) (move.Forecast, error) {
	hcp, err := p.get(ctx)
	if err != nil {
		return move.Forecast{}, err
	}
	rec, err := p.record(ctx)
	if err != nil {
		return move.Forecast{}, err
	}
	return move.Foresee(ctx, file, hcp, rec, func(s shard.Shard) (etcdcluster.Cluster, error) { return p.cluster(ctx, s) }, move.Pods)
}
