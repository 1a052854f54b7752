package copier

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/router/guard"
	"github.com/shardplane/shardplane/internal/router/trail"
)

const touchesInFlight = 32

// Touch ends a shard's trail, for apiservers that are to dial it themselves. It writes each key again, unchanged, that
// still has a revision of the copy's, so that watchers hear of a true one. It may be repeated.
func Touch(ctx context.Context, conn *grpc.ClientConn) error {
	copied, err := arrivalAt(ctx, conn)
	if copied == nil {
		return err
	}
	return consume(ctx, conn, trail.Folder, func(notes []*mvccpb.KeyValue) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		var touches errgroup.Group
		touches.SetLimit(touchesInFlight)
		for _, note := range notes {
			// Each has a revision of its own, as a watcher that resumes takes a revision for one event.
			touches.Go(func() error { return touch(ctx, conn, trail.Key(note), copied) })
		}
		return touches.Wait()
	})
}

func touch(ctx context.Context, conn *grpc.ClientConn, key []byte, copied *guard.Arrival) error {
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
