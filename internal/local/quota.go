package local

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// checkQuotas refuses a lower quota that a database is known to fill, before any other part of the
// spec takes effect. The supervisor looks again when it comes to it.
func checkQuotas(ctx context.Context, dir layout.Dir, next *plane.Plane) error {
	p, err := dir.Load()
	if err != nil {
		return nil //nolint:nilerr // a new plane has no database, and the supervisor reports any other cause
	}
	p.Plane = next
	for _, s := range p.ManagedShards() {
		built, desired := p.Record.Shard(s.Name), p.Desired(s.Name)
		if built.Phase == record.Founding || desired.QuotaBytes >= built.QuotaBytes {
			continue
		}
		if !sizes(ctx, p, s).Fits(desired.QuotaBytes) {
			return fmt.Errorf("the plane in %s was left as it is: the database of shard %s would fill a quota of %s, so it keeps %s; defragment it, or raise the quota",
				dir, s.Name, resource.NewQuantity(desired.QuotaBytes, resource.BinarySI), resource.NewQuantity(built.QuotaBytes, resource.BinarySI))
		}
	}
	return nil
}

// sizes asks the members of a running plane, and reads the files of a stopped one.
func sizes(ctx context.Context, p *layout.Plane, s shard.Shard) (state etcdcluster.State) {
	if p.Dir.Slot(layout.Supervisor).Running() {
		if cluster, err := p.Cluster(s); err == nil {
			state = cluster.Observe(ctx)
		}
		return state
	}
	if p.StartsEmpty(s) {
		return nil
	}
	for _, name := range s.MemberNames() {
		if size, err := p.Dir.DBSize(s, name); err == nil {
			state = append(state, etcdcluster.MemberState{DBSize: size})
		}
	}
	return state
}
