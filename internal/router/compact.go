package router

import (
	"context"
	"errors"
	"strconv"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// kube-apiserver compacts the one etcd that it knows of, which is the default shard. Whenever it tries,
// the router does the same at each other shard, by that shard's revisions. So all have its interval.

const compactionTimeout = time.Minute

// compact answers Compact.
func (r *Router) compact(ctx context.Context, request *pb.CompactionRequest) (answer *pb.CompactionResponse, err error) {
	err = r.atOwner(compactionKey, func(u *upstream) error {
		answer, err = u.compact(ctx, request)
		return err
	})
	return answer, err
}

// compact does nothing while a mover needs the history. Each compaction follows a guarded write of the
// compaction key and stays below that, so one that does not know of a hold stays below the hold too.
func (u *upstream) compact(ctx context.Context, request *pb.CompactionRequest) (answer *pb.CompactionResponse, err error) {
	if u.now.Load().guard.Held {
		return &pb.CompactionResponse{Header: &pb.ResponseHeader{Revision: u.revision.Load()}}, nil
	}
	err = u.repeatable(ctx, nil, func(ctx context.Context, v *view) error {
		answer, err = v.link.kv.Compact(ctx, request)
		return err
	})
	if err == nil {
		u.metrics.compactions.WithLabelValues(u.name).Inc()
	}
	return answer, err
}

// round is what a round of compaction saw: the version of the key that counts them, and the shard's revision.
type round struct{ version, revision int64 }

func (u *upstream) keepCompacting(ctx context.Context) {
	for last := (round{}); ; {
		select {
		case <-ctx.Done():
			return
		case <-u.compactions:
		}
		next, err := within(ctx, compactionTimeout, func(ctx context.Context) (round, error) { return u.compactSince(ctx, last) })
		if err != nil && ctx.Err() == nil {
			u.log.Warn("compaction failed, and will be tried again", "cause", etcdcluster.Explain(err))
		}
		last = next
	}
}

// compactSince compacts to the revision of the last round, unless another has had a round since. That is
// kube-apiserver's protocol, so routers, and apiservers that have none, take turns.
func (u *upstream) compactSince(ctx context.Context, last round) (round, error) {
	key := compactionKey
	put := etcdcluster.Put(keyspace.CompactionKey, strconv.AppendInt(nil, last.revision, 10), 0)
	answer, err := u.swap(ctx, nil, swap{key: key, put: put.GetRequestPut(), TxnRequest: &pb.TxnRequest{
		Compare: []*pb.Compare{{Key: key, Target: pb.Compare_VERSION, TargetUnion: &pb.Compare_Version{Version: last.version}}},
		Success: []*pb.RequestOp{put},
		Failure: []*pb.RequestOp{etcdcluster.Read(&pb.RangeRequest{Key: key})},
	}})
	if err != nil {
		return last, err
	}
	next := round{revision: answer.Header.Revision}
	if !answer.Succeeded {
		for _, kv := range answer.Responses[0].GetResponseRange().Kvs {
			next.version = kv.Version
		}
		return next, nil
	}
	next.version = last.version + 1
	if last.revision == 0 {
		return next, nil
	}
	if _, err = u.compact(ctx, &pb.CompactionRequest{Revision: last.revision}); errors.Is(err, rpctypes.ErrGRPCCompacted) {
		err = nil // healing got there first
	}
	return next, err
}
