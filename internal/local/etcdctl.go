package local

import (
	"context"

	"github.com/shardplane/shardplane/internal/cli/etcdctl"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// Etcdctl returns the way to a shard's members, whatever their state.
func (p *Plane) Etcdctl(_ context.Context, name string) (etcdctl.Shard, error) {
	s, err := p.layout.Shard(name)
	if err != nil {
		return etcdctl.Shard{}, err
	}
	if s.Managed() && !p.running() {
		return etcdctl.Shard{}, layout.ErrStopped
	}
	cluster, err := p.layout.Cluster(s)
	return etcdctl.Shard{Cluster: cluster, Files: p.layout.ClientFiles(s)}, err
}
