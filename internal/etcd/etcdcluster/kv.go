package etcdcluster

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/plane/record"
)

// Get reads one key with a quorum. It returns nil for a key that does not exist.
func Get(ctx context.Context, conn *grpc.ClientConn, key string) (*mvccpb.KeyValue, error) {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	got, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte(key)})
	if err != nil || len(got.Kvs) == 0 {
		return nil, err
	}
	return got.Kvs[0], nil
}

// Revision returns one that includes every write that has been acknowledged.
func Revision(ctx context.Context, conn *grpc.ClientConn) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	got, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte(record.IdentityKey), CountOnly: true})
	return got.GetHeader().GetRevision(), err
}

// Read is a read in a transaction.
func Read(request *pb.RangeRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: request}}
}

// Put is a write in a transaction. A lease of zero is none.
func Put(key string, value []byte, lease int64) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte(key), Value: value, Lease: lease}}}
}

// Delete is the deletion of one key in a transaction.
func Delete(key string) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: []byte(key)}}}
}

// WrittenAt holds if a key was last written at a revision, or for zero, if it does not exist.
func WrittenAt(key string, revision int64) *pb.Compare {
	return &pb.Compare{Key: []byte(key), Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}
}
