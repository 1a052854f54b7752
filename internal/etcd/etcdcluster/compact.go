package etcdcluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// scanTimeout is for a pass over the whole of the largest database.
const scanTimeout = 10 * time.Minute

// Compact drops the history before a revision, and returns once each of the members has done so.
func (c Cluster) Compact(ctx context.Context, members State, revision int64) error {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	for _, m := range members {
		// The first request does the work. A later one is refused only after it, on that member, is done.
		if err := c.Call(m.Member, func(conn *grpc.ClientConn) error {
			_, err := pb.NewKVClient(conn).Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true})
			if errors.Is(rpctypes.Error(err), rpctypes.ErrCompacted) {
				return nil
			}
			return err
		}); err != nil {
			return fmt.Errorf("compact %s: %s", m.Name, Explain(err))
		}
	}
	return nil
}

// compactedTo returns the oldest revision that m has. etcd tells that only to a watch that it refuses.
func (c Cluster) compactedTo(ctx context.Context, m Member) (revision int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	if err := c.Call(m, func(conn *grpc.ClientConn) error {
		watch, err := pb.NewWatchClient(conn).Watch(ctx)
		if err != nil {
			return err
		}
		fromTheStart := &pb.WatchCreateRequest{Key: []byte(keyspace.CompactionKey), StartRevision: 1}
		err = watch.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: fromTheStart}})
		// Every incarnation begins compacted, so the refusal comes.
		for err == nil && revision == 0 {
			var answer *pb.WatchResponse
			answer, err = watch.Recv()
			revision = answer.GetCompactRevision()
		}
		return err
	}); err != nil {
		return 0, fmt.Errorf("ask %s for its oldest revision: %s", m.Name, Explain(err))
	}
	return revision, nil
}

func lacksCompactionKey(ctx context.Context, conn *grpc.ClientConn) (bool, error) {
	got, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte(keyspace.CompactionKey), Serializable: true, CountOnly: true})
	return err == nil && got.Count == 0, err
}

// AddCompactionKey writes keyspace.CompactionKey, unless it exists.
func (c Cluster) AddCompactionKey(ctx context.Context, via Member) error {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	return c.Call(via, func(conn *grpc.ClientConn) error {
		if _, err := pb.NewKVClient(conn).Txn(ctx, &pb.TxnRequest{
			Compare: []*pb.Compare{WrittenAt(keyspace.CompactionKey, 0)},
			Success: []*pb.RequestOp{Put(keyspace.CompactionKey, []byte(keyspace.NeverCompacted), 0)},
		}); err != nil {
			return fmt.Errorf("write %s: %s", keyspace.CompactionKey, Explain(err))
		}
		return nil
	})
}
