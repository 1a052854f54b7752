package etcdcluster

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
)

// CatchUp returns once m has applied every write that its cluster acknowledged before the call.
func (c Cluster) CatchUp(ctx context.Context, m Member) error {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	return c.Call(m, func(conn *grpc.ClientConn) error {
		if _, err := ReadIdentity(ctx, conn); err != nil { // a linearizable read
			return fmt.Errorf("%s is not known to have every write: %s", m.Name, Explain(err))
		}
		return nil
	})
}
