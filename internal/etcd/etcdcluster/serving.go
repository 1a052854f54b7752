package etcdcluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/plane/record"
)

// ErrWrongShard means that an etcd answers but is not the shard that was expected.
var ErrWrongShard = errors.New("kube-apiserver does not start on the wrong data")

// CheckServing returns nil when one of the cluster's members serves with a quorum. For a managed
// shard, want is the identity that it must have.
func (c Cluster) CheckServing(ctx context.Context, want *record.Identity) error {
	var last error
	for _, m := range c.Members {
		attempt, cancel := context.WithTimeout(ctx, 3*time.Second)
		found, err := c.identity(attempt, m)
		cancel()
		switch {
		case want == nil && (err == nil || status.Code(err) == codes.PermissionDenied):
			return nil // its owner may keep the apiserver to one prefix
		case err != nil:
			last = fmt.Errorf("%s does not serve: %s", m.ClientURL, Explain(err))
		default:
			if err := want.Check(found); err != nil {
				return fmt.Errorf("%w: %w", ErrWrongShard, err)
			}
			return nil
		}
	}
	return last
}
