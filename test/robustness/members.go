package robustness

import (
	"context"
	"errors"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/test/robustness/history"
)

// Members asks each member of a shard which cluster it is in, and for its hash of the same history.
func Members(ctx context.Context, cluster etcdcluster.Cluster) (members []history.Member, err error) {
	state := cluster.Observe(ctx)
	for _, m := range state {
		if !m.Answers {
			return nil, errors.New(state.Problems())
		}
	}
	hashes, err := cluster.Hashes(ctx, state)
	for _, m := range state {
		members = append(members, history.Member{Name: m.Name, ClusterID: m.ClusterID, Hash: hashes[m.Name]})
	}
	return members, err
}
