package router

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/router/guard"
)

// swap is the one transaction that kube-apiserver makes: compare a key, and then put or delete it, or else read it.
type swap struct {
	*pb.TxnRequest
	key []byte
	// put is nil for a deletion.
	put *pb.PutRequest
}

type ranged interface {
	GetKey() []byte
	GetRangeEnd() []byte
}

var errNoSwap = status.Error(codes.Unimplemented, "router: a transaction must compare one key, and then put or delete it, or else read it")

func parseSwap(txn *pb.TxnRequest) (swap, error) {
	if len(txn.Compare) != 1 || len(txn.Success) != 1 || len(txn.Failure) > 1 {
		return swap{}, errNoSwap
	}
	s := swap{TxnRequest: txn, key: txn.Compare[0].GetKey(), put: txn.Success[0].GetRequestPut()}
	only := func(op ranged) bool {
		return len(s.key) > 0 && bytes.Equal(op.GetKey(), s.key) && len(op.GetRangeEnd()) == 0
	}
	writes := bytes.Equal(s.put.GetKey(), s.key) || only(txn.Success[0].GetRequestDeleteRange())
	reads := len(txn.Failure) == 0 || only(txn.Failure[0].GetRequestRange())
	if !only(txn.Compare[0]) || !writes || !reads {
		return swap{}, errNoSwap
	}
	return s, nil
}

// write answers Txn.
func (r *Router) write(ctx context.Context, txn *pb.TxnRequest) (answer *pb.TxnResponse, err error) {
	s, err := parseSwap(txn)
	if err != nil {
		return nil, err
	}
	t := r.now.Load()
	u := t.owner(s.key)
	if bytes.Equal(s.key, compactionKey) {
		for _, other := range t.owners() {
			if other != u {
				signal(other.compactions)
			}
		}
	}
	operation := "put"
	if s.put == nil {
		operation = "delete"
	}
	measured := r.metrics.begin(u, s.key, operation)
	defer measured.end(&err)
	err = r.atOwner(s.key, func(u *upstream) error {
		answer, err = u.swapOriginal(ctx, s)
		return err
	})
	if answer.GetSucceeded() {
		measured.wrote(len(s.put.GetValue()))
	}
	return answer, err
}

// swap applies a write at most once. It sends it again only after an attempt that is known to have had no effect.
// routed is its key, unless the write is for this shard wherever that key goes.
func (u *upstream) swap(ctx context.Context, routed []byte, s swap) (answer *pb.TxnResponse, err error) {
	err = u.attempts(ctx, routed, func(v *view) error {
		answer, err = u.trySwap(ctx, v, s)
		switch {
		case errors.Is(err, errOutdated):
			return retry{err}
		case errors.Is(err, rpctypes.ErrGRPCLeaseNotFound):
			if err := v.link.grant(ctx, s.put.GetLease()); err != nil {
				return err
			}
			return retry{err}
		}
		return err
	})
	return answer, err
}

func (u *upstream) trySwap(ctx context.Context, v *view, s swap) (*pb.TxnResponse, error) {
	sent := inDoubt{swap: s, view: v, after: u.revision.Load()}
	call, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A write that raft has dropped, or a frozen member has taken, gets no answer for a long time.
	defer time.AfterFunc(slowAfter, func() {
		if u.awaitUpset(call, v) && u.neverApplies(call, sent) {
			cancel(errLost)
		}
	}).Stop()

	var member peer.Peer
	answer, err := u.guardedTxn(call, v, s.TxnRequest, grpc.Peer(&member))
	if errors.Is(err, rpctypes.ErrGRPCRequestTooLarge) && u.guarded() {
		answer, err = u.leanTxn(call, v, s.TxnRequest, grpc.Peer(&member))
	}
	switch {
	case !broken(err) || ctx.Err() != nil:
		return answer, err
	case errors.Is(context.Cause(call), errLost):
		return nil, retry{errLost}
	case member.Addr == nil, u.neverApplies(ctx, sent): // without a peer, it was never sent
		return nil, retry{err}
	}
	return nil, err
}

// leanTxn is guardedTxn for a write that the guard makes too large. It makes room by asking only afterwards what
// a failure would have read.
func (u *upstream) leanTxn(ctx context.Context, v *view, txn *pb.TxnRequest, options ...grpc.CallOption) (*pb.TxnResponse, error) {
	answer, err := v.link.kv.Txn(ctx, &pb.TxnRequest{Compare: append(slices.Clip(txn.Compare), v.guard.Unchanged()), Success: txn.Success}, options...)
	if err != nil || answer.Succeeded {
		return answer, err
	}
	if answer, err = u.guardedTxn(ctx, v, &pb.TxnRequest{Compare: txn.Compare, Failure: txn.Failure}); answer.GetSucceeded() {
		return nil, errOutdated // the comparison holds by now
	}
	return answer, err
}

// guardedTxn adds the guard to a transaction whose failure only reads. Nesting it within another
// would hide its size from etcd's quota.
func (u *upstream) guardedTxn(ctx context.Context, v *view, txn *pb.TxnRequest, options ...grpc.CallOption) (*pb.TxnResponse, error) {
	if !u.guarded() {
		return v.link.kv.Txn(ctx, txn, options...)
	}
	answer, err := v.link.kv.Txn(ctx, &pb.TxnRequest{
		Compare: append(slices.Clip(txn.Compare), v.guard.Unchanged()),
		Success: txn.Success,
		Failure: append(slices.Clip(txn.Failure), guard.ReadOp()),
	}, options...)
	if err != nil {
		return nil, err
	}
	u.noteRevision(answer.Header)
	if answer.Succeeded {
		return answer, nil
	}
	own := len(txn.Failure)
	if state := guard.Parse(answer.Responses[own].GetResponseRange()); state.Revision != v.guard.Revision {
		u.noteGuard(state)
		return nil, errOutdated
	}
	answer.Responses = answer.Responses[:own]
	return answer, nil
}
