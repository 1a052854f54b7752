package etcdcluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Remove takes a member out of the cluster, through one that stays. It then gives the member a
// moment to learn that, which would otherwise happen in the middle of the caller's next Observe.
func (c Cluster) Remove(ctx context.Context, via Member, name string, seat Seat) error {
	ctx, cancel := context.WithTimeout(ctx, 3*observeTimeout)
	defer cancel()
	if err := c.Call(via, func(conn *grpc.ClientConn) error {
		_, err := pb.NewClusterClient(conn).MemberRemove(ctx, &pb.MemberRemoveRequest{ID: seat.ID})
		return err
	}); err != nil {
		return fmt.Errorf("remove %s: %s", name, Explain(err))
	}
	// It is removed, whether or not it can be told.
	_ = c.Call(c.Member(name), func(conn *grpc.ClientConn) error {
		return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, observeTimeout, true, func(ctx context.Context) (bool, error) {
			gone, err := removed(ctx, conn)
			return gone || status.Code(err) == codes.Unavailable, nil
		})
	})
	return nil
}

// removed reports whether a member knows that it is one no more. It runs on for a second then, and
// panics when asked for its status (etcd-io/etcd#21966).
func removed(ctx context.Context, conn *grpc.ClientConn) (bool, error) {
	list, err := pb.NewClusterClient(conn).MemberList(ctx, &pb.MemberListRequest{})
	return err == nil && !slices.ContainsFunc(list.Members, func(m *pb.Member) bool { return m.ID == list.Header.MemberId }), err
}
