package guard

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// leaveSeconds outlasts the time between the announcement and the end of a pod's etcd.
const leaveSeconds = 10

// AnnounceLeaving has every router take another member before its next write. etcd gives no warning
// of its own: when it is told to stop, it cuts off the requests that it has.
func AnnounceLeaving(ctx context.Context, conn *grpc.ClientConn, member uint64) error {
	lease, err := pb.NewLeaseClient(conn).LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: leaveSeconds})
	if err != nil {
		return err
	}
	announcement := Put(fmt.Sprintf("leaving-%x", member), Rule{Member: member}, lease.ID)
	_, err = pb.NewKVClient(conn).Txn(ctx, &pb.TxnRequest{Success: announcement})
	return err
}
