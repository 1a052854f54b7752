package remote

import (
	"context"
	"fmt"
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/etcdctl"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/shard"
)

// Etcdctl returns the way to a shard's members. It needs neither them nor the operator to be well.
func (p *Plane) Etcdctl(ctx context.Context, name string) (etcdctl.Shard, error) {
	hcp, err := p.get(ctx)
	switch {
	case err != nil:
		return etcdctl.Shard{}, err
	case hcp.Spec.Etcd.Unmanaged != nil:
		return etcdctl.Shard{}, fmt.Errorf("the etcd of plane %s is unmanaged, so no port-forward reaches it; use an etcdctl that can reach its endpoints", hcp.Name)
	case status.Summarize(hcp).State == status.Hibernated:
		return etcdctl.Shard{}, errHibernated
	}
	var names []string
	for _, s := range p.serving(ctx, hcp) {
		if names = append(names, s.Name); s.Name == name {
			cluster, err := p.cluster(ctx, s)
			return etcdctl.Shard{Cluster: cluster}, err
		}
	}
	if names == nil {
		return etcdctl.Shard{}, notStarted(hcp, name)
	}
	return etcdctl.Shard{}, fmt.Errorf("plane %s has no shard %q; its shards are %s", hcp.Name, name, strings.Join(names, ", "))
}

// serving are the record's shards, which no edit of the spec hides. Where the record is lost, the status stands in.
func (p *Plane) serving(ctx context.Context, hcp *v1alpha1.HostedControlPlane) (shards []shard.Shard) {
	rec, err := p.record(ctx)
	if err != nil || rec.Owner.Name != hcp.Name {
		return p.shards(ctx, hcp)
	}
	for _, s := range rec.Shards {
		shards = append(shards, s.Built())
	}
	return shards
}
