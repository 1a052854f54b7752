package podnet

import (
	"context"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/shard"
)

// Cluster returns a way to reach a generation's pods as our own tools do. Within the plane's
// namespace their names resolve, and d may be nil.
func (d Dial) Cluster(ctx context.Context, keys credentials.Getter, s shard.Shard, namespace string) (etcdcluster.Cluster, error) {
	tls, err := credentials.RootTLS(ctx, keys, s)
	cluster := etcdcluster.Cluster{Members: plane.PodMembers(s, namespace), TLS: tls}
	if d != nil {
		cluster.Dial = d.Members(namespace)
	}
	return cluster, err
}
