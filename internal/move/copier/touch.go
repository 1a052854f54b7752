package copier

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// written has an empty key for each that the copier has written, until Touch.
var written = keyspace.Folder(ownerKey + "-written")

const touchesInFlight = 32

// Touch writes again, unchanged, each key that was last written by the copier. No watcher has seen the revision
// that it got then, and this gives it an event. It needs only the destination, and may be repeated.
func Touch(ctx context.Context, conn *grpc.ClientConn, copied record.Copied) error {
	return consume(ctx, conn, written, func(notes []*mvccpb.KeyValue) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		var touches errgroup.Group
		touches.SetLimit(touchesInFlight)
		for _, note := range notes {
			// Each has a revision of its own, as a watcher that resumes takes a revision for one event.
			touches.Go(func() error { return touch(ctx, conn, note.Key[len(written.Start):], copied) })
		}
		return touches.Wait()
	})
}

func touch(ctx context.Context, conn *grpc.ClientConn, key []byte, copied record.Copied) error {
	last := func(is pb.Compare_CompareResult, revision int64) *pb.Compare {
		return &pb.Compare{Key: key, Target: pb.Compare_MOD, Result: is, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}
	}
	_, err := pb.NewKVClient(conn).Txn(ctx, &pb.TxnRequest{
		Compare: []*pb.Compare{last(pb.Compare_GREATER, copied.Start), last(pb.Compare_LESS, copied.End+1)},
		Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, IgnoreValue: true, IgnoreLease: true}}}},
	})
	// etcd checks a put only if the comparison holds, so a key that is gone is no error.
	if err != nil {
		return fmt.Errorf("write %q again: %w", key, rpctypes.Error(err))
	}
	return nil
}
