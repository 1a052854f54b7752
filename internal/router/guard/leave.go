package guard

import (
	"context"
	"encoding/json"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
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
	closure, _ := json.Marshal(Closure{Format: Format, Member: member}) // it has only numbers
	_, err = pb.NewKVClient(conn).Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{
		etcdcluster.Put(fmt.Sprintf("%sleaving-%x", Folder, member), closure, lease.ID),
		etcdcluster.Put(Key, nil, 0),
	}})
	return err
}
