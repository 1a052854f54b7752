package router

import (
	"cmp"
	"context"
	"errors"
	"io"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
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
		q, err := u.query(v, request)
		switch {
		case err != nil:
		case q.shard == u && len(request.RangeEnd) == 0 && u.guarded():
			answer, err = u.get(ctx, v, request)
		default:
			if answer, err = q.list(ctx); err == nil && q.shard == u {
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
	answer, err := u.guardedTxn(ctx, v, &pb.TxnRequest{Success: []*pb.RequestOp{etcdcluster.Read(request)}})
	if err != nil {
		return nil, err
	}
	inner := answer.Responses[0].GetResponseRange()
	inner.Header = answer.Header
	return inner, v.link.showOriginals(ctx, u.copiesAmong(inner.Kvs), cmp.Or(request.Revision, answer.Header.Revision))
}

// list passes an answer of any size on without decoding or copying it.
func (q query) list(ctx context.Context) (*encoded, error) {
	answer := new(encoded)
	if err := q.link.conn.Invoke(ctx, pb.KV_Range_FullMethodName, q.request, answer); err != nil {
		return nil, err
	}
	return answer, q.showOriginals(ctx, answer, inList)
}

// nextPart is list for one part of a stream.
func (q query) nextPart(ctx context.Context, parts grpc.ClientStream) (*encoded, error) {
	part := new(encoded)
	if err := parts.RecvMsg(part); err != nil {
		return nil, err
	}
	return part, q.showOriginals(ctx, part, inPart)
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
	var part *encoded
	var q query
	err = r.reading(ctx, request.Key, func(opening context.Context, u *upstream, v *view) (err error) {
		if q, err = u.query(v, request); err != nil {
			return err
		}
		// Once a part has been passed on it cannot be repeated, so the rest stays with its member.
		call, abandon := context.WithCancel(ctx)
		keep := context.AfterFunc(opening, abandon)
		if parts, err = q.link.kv.RangeStream(call, q.request); err == nil {
			part, err = q.nextPart(call, parts)
		}
		if err == nil && q.shard == u {
			err = u.checkOpen(call, v, request.Key)
		}
		if err == nil && !keep() {
			err = errLinkEnded
		}
		return err
	})
	for err == nil {
		if err = client.SendMsg(part); err == nil {
			part, err = q.nextPart(ctx, parts)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
