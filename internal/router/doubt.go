package router

import (
	"bytes"
	"context"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/router/guard"
)

// This file finds out what became of a write that got no answer.
//
// Sending it again to see is not safe. A create that was applied, and whose object has since been
// deleted, would succeed twice. So would one that a frozen member proposes after it thaws.

// dropTimeout is for the router's own writes, which are safe to repeat, and which raft may drop too.
const dropTimeout = time.Second

var errLost = status.Error(codes.Unavailable, "router: the shard has dropped the write")

func lostIfLate(err error) error {
	if status.Code(err) == codes.DeadlineExceeded {
		return errLost
	}
	return err
}

// inDoubt is a write that was sent by a view, when the shard had reached a revision.
type inDoubt struct {
	swap
	view  *view
	after int64
}

// awaitUpset reports whether the link or the leader has changed since v, before ctx ends. Mere slowness is
// no reason for a barrier, which would turn back every other write that is on its way.
func (u *upstream) awaitUpset(ctx context.Context, v *view) bool {
	for {
		now := u.now.Load()
		if now.link != v.link || now.term != v.term {
			return true
		}
		u.doubt()
		select {
		case <-ctx.Done():
			return false
		case <-now.changed:
		case <-time.After(slowAfter):
		}
	}
}

// neverApplies reports whether the write is proven not to have been applied, and never will be.
func (u *upstream) neverApplies(ctx context.Context, w inDoubt) (proven bool) {
	if !u.guarded() {
		return false
	}
	_ = u.repeatable(ctx, nil, func(ctx context.Context, v *view) error { // any failure leaves it unproven
		through, err := u.barrier(ctx, v, w.view.guard)
		if err == nil {
			proven, err = w.absent(ctx, v.link, through)
		}
		return err
	})
	return proven
}

// barrier returns a revision after which no request that carries the guard is applied.
func (u *upstream) barrier(ctx context.Context, v *view, carried guard.State) (int64, error) {
	answer, err := within(ctx, dropTimeout, func(ctx context.Context) (*pb.TxnResponse, error) {
		return v.link.kv.Txn(ctx, carried.Barrier())
	})
	if err != nil {
		return 0, lostIfLate(err)
	}
	u.noteGuard(guard.Parse(answer.Responses[len(answer.Responses)-1].GetResponseRange()))
	return answer.Header.Revision, nil
}

// absent reports whether the key's history up to a revision has nothing that looks like the write. An
// event that does proves nothing, as two clients can write equal bytes.
func (w inDoubt) absent(ctx context.Context, l *link, through int64) (bool, error) {
	if through == w.after {
		return true, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	history, err := l.watch(ctx, &pb.WatchCreateRequest{Key: w.key, StartRevision: w.after + 1})
	if err != nil {
		return false, err
	}
	for {
		answer, err := history.Recv()
		switch {
		case err != nil || answer.Canceled || slices.ContainsFunc(answer.Events, w.resembles):
			return false, err
		case answer.Created: // any sooner, a report of progress could overtake the events
			go askUntilDone(ctx, history)
		case isProgress(answer) && answer.Header.Revision >= through:
			return true, nil
		}
	}
}

// askUntilDone repeats the request, because etcd passes over it until the watch has caught up.
func askUntilDone(ctx context.Context, watch pb.Watch_WatchClient) {
	for asking := true; asking; asking = delay.Sleep(ctx, probeGap) {
		_ = watch.Send(progressRequest) // Recv tells of a failure
	}
}

func (s swap) resembles(e *mvccpb.Event) bool {
	if s.put == nil {
		return e.Type == mvccpb.DELETE
	}
	return e.Type == mvccpb.PUT && (s.put.IgnoreValue || bytes.Equal(e.Kv.Value, s.put.Value))
}
