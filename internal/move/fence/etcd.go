package fence

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// callTimeout is for one request that is small.
const callTimeout = 5 * time.Second

func txn(ctx context.Context, conn *grpc.ClientConn, when []*pb.Compare, ops ...*pb.RequestOp) (*pb.TxnResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return pb.NewKVClient(conn).Txn(ctx, &pb.TxnRequest{Compare: when, Success: ops})
}

func read(r keyspace.Range) *pb.RequestOp {
	return etcdcluster.Read(&pb.RangeRequest{Key: []byte(r.Start), RangeEnd: []byte(r.End)})
}

func grant(ctx context.Context, conn *grpc.ClientConn, ttl time.Duration) (lease int64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	granted, err := pb.NewLeaseClient(conn).LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: int64(ttl.Seconds())})
	return granted.GetID(), failed("get a lease", err)
}

func encode[T Verdict | Progress | map[string]int64](value T) []byte {
	data, _ := json.Marshal(value) // none holds anything that can fail
	return data
}

func failed(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", what, rpctypes.Error(err))
}
