package remote

import (
	"context"
	"fmt"

	"github.com/shardplane/shardplane/internal/etcd/load"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/support/shard"
)

// LoadTarget returns the way to measure each shard that the record has.
func (p *Plane) LoadTarget(ctx context.Context) (load.Target, error) {
	hcp, err := p.get(ctx)
	if err != nil {
		return load.Target{}, err
	}
	if hcp.Spec.Etcd.Unmanaged != nil {
		return load.Target{}, fmt.Errorf("the etcd of plane %s is unmanaged, so no port-forward reaches it; name it with --endpoints, --cacert, --cert and --key", hcp.Name)
	}
	rec, err := p.store.LoadRecord(ctx)
	if err != nil {
		return load.Target{}, err
	}
	if rec == nil || rec.Owner.Name != hcp.Name {
		return load.Target{}, notStarted(hcp, shard.Default)
	}
	target := load.Target{Prefix: stats.PrefixOf(rec.KeyPrefix), Spec: &hcp.Spec}
	for _, recorded := range rec.Shards {
		s := recorded.Built()
		cluster, err := p.cluster(ctx, s)
		target.Sources = append(target.Sources, load.Source{Name: s.Name, Cluster: cluster, Err: err})
	}
	return target, nil
}
