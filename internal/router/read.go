package router

import (
	"cmp"
	"context"
	"errors"
	"io"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/router/guard"
)

// read answers Range.
func (r *Router) read(ctx context.Context, request *pb.RangeRequest) (answer any, err error) {
	t := r.now.Load()
	if err := t.check(request.Key, request.RangeEnd); err != nil {
		return nil, err
	}
	operation := "list"
	if len(request.RangeEnd) == 0 {
		operation = "get"
	}
	defer r.metrics.begin(t.owner(request.Key), request.Key, operation).end(&err)
	err = r.reading(ctx, request.Key, func(ctx context.Context, u *upstream, v *view) error {
		former, request, err := u.past(request)
		switch {
		case err != nil:
		case former != nil:
			answer, err = former.list(ctx, request)
		case len(request.RangeEnd) == 0 && u.guarded():
			answer, err = u.get(ctx, v, request)
		default:
			if answer, err = v.link.list(ctx, request); err == nil {
				err = u.checkOpen(ctx, v, request.Key)
			}
		}
		return err
	})
	return answer, err
}

// reading calls send until the key's owner has answered.
func (r *Router) reading(ctx context.Context, key []byte, send func(context.Context, *upstream, *view) error) error {
	return r.atOwner(key, func(u *upstream) error {
		return u.repeatable(ctx, key, func(ctx context.Context, v *view) error { return send(ctx, u, v) })
	})
}

// get reads one key within the guard.
func (u *upstream) get(ctx context.Context, v *view, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	answer, err := u.guardedTxn(ctx, v, &pb.TxnRequest{
		Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestRange{RequestRange: request}}},
	})
	if err != nil {
		return nil, err
	}
	inner := answer.Responses[0].GetResponseRange()
	inner.Header = answer.Header
	return inner, nil
}

// list passes an answer of any size on without decoding or copying it.
func (l *link) list(ctx context.Context, request *pb.RangeRequest) (*encoded, error) {
	answer := new(encoded)
	return answer, l.conn.Invoke(ctx, pb.KV_Range_FullMethodName, request, answer)
}

// checkOpen is the guard of a read that cannot carry one. It asks the same member afterwards, and keys
// are deleted from a shard only after they have been closed there for good.
func (u *upstream) checkOpen(ctx context.Context, v *view, key []byte) error {
	if !u.guarded() {
		return nil
	}
	request := guard.Read()
	request.Serializable = true
	answer, err := v.link.kv.Range(ctx, request)
	if state := guard.Parse(answer); v.closes(state, key) {
		u.noteGuard(state)
		return errOutdated
	}
	return err
}

// readStream answers RangeStream. All its parts are of the revision of the first.
func (r *Router) readStream(client grpc.ServerStream) (err error) {
	request := new(pb.RangeRequest)
	if err := client.RecvMsg(request); err != nil {
		return err
	}
	t := r.now.Load()
	if err := t.check(request.Key, request.RangeEnd); err != nil {
		return err
	}
	defer r.metrics.begin(t.owner(request.Key), request.Key, "list").end(&err)
	ctx, cancel := context.WithCancel(client.Context())
	defer cancel()
	var parts grpc.ClientStream
	part := new(encoded)
	err = r.reading(ctx, request.Key, func(opening context.Context, u *upstream, v *view) error {
		former, request, err := u.past(request)
		if err != nil {
			return err
		}
		// Once a part has been passed on it cannot be repeated, so the rest stays with its member.
		call, abandon := context.WithCancel(ctx)
		keep := context.AfterFunc(opening, abandon)
		if parts, err = cmp.Or(former, v.link).kv.RangeStream(call, request); err == nil {
			err = parts.RecvMsg(part)
		}
		if err == nil && former == nil {
			err = u.checkOpen(call, v, request.Key)
		}
		if err == nil && !keep() {
			err = errLinkEnded
		}
		return err
	})
	for err == nil {
		if err = client.SendMsg(part); err == nil {
			part = new(encoded)
			err = parts.RecvMsg(part)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
