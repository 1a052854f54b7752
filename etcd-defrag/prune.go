package sidecar

import (
	"context"

	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/kube/memberpod"
)

// prune bounds the data that is set aside on the member's volume, until ctx ends.
// The init container could not: it runs only when the pod starts.
func (o *options) prune(ctx context.Context) error {
	member.KeepPruning(ctx, func() []string { return []string{memberpod.Volume} }, o.cluster)
	return nil
}
