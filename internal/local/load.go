package local

import (
	"context"
	"errors"
	"slices"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/load"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// LoadTarget returns the way to measure each shard.
func (p *Plane) LoadTarget(context.Context) (load.Target, error) {
	if !p.running() {
		return load.Target{}, layout.ErrStopped
	}
	target := load.Target{Prefix: stats.PrefixOf(p.layout.Record.KeyPrefix), Spec: p.layout.Spec}
	for _, s := range p.layout.Shards {
		cluster, err := p.layout.Cluster(s)
		// The port of a member that does not run may be a stranger's.
		cluster.Members = slices.DeleteFunc(cluster.Members, func(m etcdcluster.Member) bool {
			return s.Managed() && !p.layout.Dir.Slot(m.Name).Running()
		})
		if len(cluster.Members) == 0 {
			err = errors.New("none of its members is running")
		}
		target.Sources = append(target.Sources, load.Source{Name: s.Name, Cluster: cluster, Err: err})
	}
	return target, nil
}
