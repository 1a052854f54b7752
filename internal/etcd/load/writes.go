package load

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/stats"
)

// maxMessage is far above a fragment, which etcd keeps near its largest request.
const maxMessage = 64 << 20

var (
	errCaughtUp = errors.New("every write of the window was seen")
	errLagged   = errors.New("the watch did not catch up")
)

// writes is what a watch saw of each kind.
type writes struct {
	kinds  map[stats.Kind]tally
	over   time.Duration
	lagged bool
}

type tally struct{ writes, bytes int64 }

// watch counts the writes between two revisions that lie a window apart. It reads the bare
// stream, because etcd's client would queue without limit what a slow reader has yet to take.
func (w *writes) watch(ctx context.Context, conn *grpc.ClientConn, prefix stats.Prefix, window time.Duration) error {
	both, ctx := errgroup.WithContext(ctx)
	stream, err := pb.NewWatchClient(conn).Watch(ctx, grpc.MaxCallRecvMsgSize(maxMessage))
	both.Go(func() error {
		if err == nil {
			err = start(stream, prefix)
		}
		if err != nil {
			return err
		}
		began := time.Now()
		var last atomic.Int64
		both.Go(func() error { return w.count(stream, prefix, &last) })
		if !delay.Sleep(ctx, window) {
			return context.Cause(ctx)
		}
		end, err := revision(ctx, conn, prefix)
		if err != nil {
			return err
		}
		w.over = time.Since(began)
		last.Store(end)
		return prod(ctx, stream)
	})
	outcome := both.Wait()
	if w.lagged = errors.Is(outcome, errLagged); w.lagged || errors.Is(outcome, errCaughtUp) {
		return nil
	}
	return outcome
}

func start(stream pb.Watch_WatchClient, prefix stats.Prefix) error {
	// Recv reports why a Send failed.
	_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{
		Key: []byte(prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(string(prefix))), Fragment: true,
	}}})
	_, err := receive(stream)
	return err
}

func receive(stream pb.Watch_WatchClient) (*pb.WatchResponse, error) {
	got, err := stream.Recv()
	switch {
	case got.GetCompactRevision() != 0:
		return nil, errors.New("the watch fell behind a compaction; measure over a faster link")
	case got.GetCanceled():
		return nil, fmt.Errorf("etcd ended the watch: %s", got.CancelReason)
	}
	return got, err
}

// count reads until it has passed the last revision, which is zero while the window lasts.
func (w *writes) count(stream pb.Watch_WatchClient, prefix stats.Prefix, last *atomic.Int64) error {
	w.kinds = map[stats.Kind]tally{}
	for {
		got, err := receive(stream)
		if err != nil {
			return err
		}
		end := last.Load()
		if end > 0 && len(got.Events) == 0 && got.Header.Revision >= end {
			return errCaughtUp
		}
		for _, event := range got.Events {
			if end > 0 && event.Kv.ModRevision > end {
				return errCaughtUp
			}
			w.add(prefix, event.Kv)
		}
	}
}

func (w *writes) add(prefix stats.Prefix, kv *mvccpb.KeyValue) {
	kind := prefix.KindOf(string(kv.Key))
	if _, known := w.kinds[kind]; !known && kind.Class != stats.Routable && len(w.kinds) >= stats.MaxKinds {
		kind = stats.Kind{Name: "further keys", Class: stats.Unknown}
	}
	sum := w.kinds[kind]
	w.kinds[kind] = tally{sum.writes + 1, sum.bytes + int64(len(kv.Key)+len(kv.Value))}
}

// prod asks how far the watch has come. etcd answers only once it has sent all it has, so the
// question is repeated.
func prod(ctx context.Context, stream pb.Watch_WatchClient) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}})
		if !delay.Sleep(ctx, 100*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
	return errLagged
}
