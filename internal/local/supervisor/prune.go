package supervisor

import (
	"context"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
)

// prune bounds the data that is set aside on the members' volumes, until ctx ends.
func (k *shardManager) prune(ctx context.Context) {
	volumes := func() (paths []string) {
		want := k.current()
		s := want.shard(k.shard)
		for _, name := range s.MemberNames() {
			paths = append(paths, want.Member(s, name).Volume)
		}
		return paths
	}
	member.KeepPruning(ctx, volumes, func() (etcdcluster.Cluster, error) {
		want := k.current()
		return want.Cluster(want.shard(k.shard))
	})
}
