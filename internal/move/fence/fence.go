// Package fence keeps routers from the keys that leave a shard, and decides whether that is for good.
//
// A fence is a routing key of package guard, which etcd orders against every request. It is raised only
// under a Ticket. It is void once the Ballot, read after it, has neither a ticket nor a commit.
// After a commit it stays for ever. docs/internals/moves.md has the protocol.
package fence

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/router/guard"
)

// holdTime is how long a hold outlasts its mover.
const holdTime = time.Minute

// Source is an etcd cluster that keys leave, in the move to one layout.
type Source struct {
	Conn   *grpc.ClientConn
	Layout int
}

func (s Source) holdName() string { return fmt.Sprint("hold-", s.Layout) }
func (s Source) fenceKey() string { return guard.Folder + guard.FenceName(s.Layout) }

// Hold keeps routers from compacting a source. It is also the one mover's permit to fence that.
type Hold struct {
	Source
	// Revision is not compacted away while the hold lasts.
	Revision int64
	lease    int64
}

// Hold ends any other mover's. It must come before that mover's ticket, and be kept with Keep.
func (s Source) Hold(ctx context.Context) (Hold, error) {
	lease, err := grant(ctx, s.Conn, holdTime)
	if err != nil {
		return Hold{}, err
	}
	done, err := txn(ctx, s.Conn, nil, guard.Put(s.holdName(), guard.Rule{Hold: true}, lease)...)
	return Hold{s, done.GetHeader().GetRevision(), lease}, failed("hold compaction back", err)
}

// Keep renews the hold until it cannot.
func (h Hold) Keep(ctx context.Context) error {
	renewals, err := pb.NewLeaseClient(h.Conn).LeaseKeepAlive(ctx)
	for err == nil && delay.Sleep(ctx, holdTime/6) {
		_ = renewals.Send(&pb.LeaseKeepAliveRequest{ID: h.lease}) // Recv tells of a failure
		var renewed *pb.LeaseKeepAliveResponse
		if renewed, err = renewals.Recv(); err == nil && renewed.TTL <= 0 {
			err = errors.New("it has expired")
		}
	}
	return failed("hold compaction back", errors.Join(err, ctx.Err()))
}

// Raise closes the keys, for reading too, and returns the revision at which it did. The caller must have a Ticket.
func (h Hold) Raise(ctx context.Context, leaving keyspace.Ranges) (int64, error) {
	permitted := []*pb.Compare{etcdcluster.WrittenAt(guard.Folder+h.holdName(), h.Revision)}
	done, err := txn(ctx, h.Conn, permitted, guard.Put(guard.FenceName(h.Layout), guard.Rule{Keys: leaving, Move: h.Layout}, 0)...)
	if err == nil && !done.Succeeded {
		return 0, ErrOvertaken
	}
	return done.GetHeader().GetRevision(), failed("raise the fence", err)
}

// Lift deletes a fence that is void. Routers pass such a one anyway, but a new router must first reach the ballot.
func (s Source) Lift(ctx context.Context, ballot Ballot) error {
	fence, err := etcdcluster.Get(ctx, s.Conn, s.fenceKey())
	if err != nil || fence == nil {
		return failed("look at the fence", err)
	}
	if state, err := ballot.Read(ctx); err != nil || state.Holds() {
		return err
	}
	same := []*pb.Compare{etcdcluster.WrittenAt(s.fenceKey(), fence.ModRevision)}
	_, err = txn(ctx, s.Conn, same, etcdcluster.Delete(s.fenceKey()), etcdcluster.Put(guard.Key, nil, 0))
	return failed("lift the fence", err)
}

// Release ends the hold of a move that has been decided, so that no mover which wakes late can raise a fence.
// Unless the move was committed, it deletes the fence too.
func (s Source) Release(ctx context.Context, committed bool) error {
	ops := []*pb.RequestOp{etcdcluster.Delete(guard.Folder + s.holdName()), etcdcluster.Put(guard.Key, nil, 0)}
	if !committed {
		ops = append(ops, etcdcluster.Delete(s.fenceKey()))
	}
	_, err := txn(ctx, s.Conn, nil, ops...)
	return failed("release the source", err)
}
