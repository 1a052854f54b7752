package copier

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"golang.org/x/sync/errgroup"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// batchesInFlight lets several batches share one fsync.
const batchesInFlight = 8

// reconcile makes the destination equal to the source as it was at a revision, and returns how many
// keys that changed. Copying, comparing and repairing are all this.
func (s *Stream) reconcile(ctx context.Context, revision int64, passed *atomic.Int64) (changed int64, _ error) {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(batchesInFlight + 1)
	var pending batch
	send := func() error {
		b := pending
		pending = batch{}
		if err := s.throttle(ctx, b.bytes); err != nil || len(b.ops) == 0 {
			return err
		}
		writes.Go(func() error {
			_, err := s.To.write(ctx, b.ops)
			return err
		})
		return nil
	}
	change := func(kv *mvccpb.KeyValue, deleted bool) error {
		if !pending.takes(kv) {
			if err := send(); err != nil {
				return err
			}
		}
		changed++
		if pending.add(kv, deleted); deleted {
			return nil
		}
		return s.leases.ensure(ctx, kv.Lease)
	}
	writes.Go(func() error {
		// The destination is read as it was too, or the cursor would meet what has just been written.
		before, err := etcdcluster.Revision(ctx, s.To.conn)
		for _, r := range s.Ranges {
			if err == nil {
				err = diff(ctx, &cursor{kv: pb.NewKVClient(s.Source), rest: r, revision: revision},
					&cursor{kv: pb.NewKVClient(s.To.conn), rest: r, revision: before}, passed, change)
			}
		}
		if err != nil {
			return err
		}
		return send()
	})
	err := writes.Wait()
	return changed, err
}

// diff calls change for each key in which have differs from want, and counts the keys of want.
func diff(ctx context.Context, want, have *cursor, passed *atomic.Int64, change func(kv *mvccpb.KeyValue, deleted bool) error) error {
	for {
		w, err := want.peek(ctx)
		if err != nil {
			return fmt.Errorf("read the source: %w", err)
		}
		h, err := have.peek(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("read the destination: %w", err)
		case w == nil && h == nil:
			return nil
		case w == nil || h != nil && bytes.Compare(h.Key, w.Key) < 0:
			have.skip()
			err = change(&mvccpb.KeyValue{Key: h.Key}, true)
		default:
			want.skip()
			passed.Add(1)
			exists := h != nil && bytes.Equal(h.Key, w.Key)
			if exists {
				have.skip()
			}
			if !exists || h.Lease != w.Lease || !bytes.Equal(h.Value, w.Value) {
				err = change(w, false)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (s *Stream) throttle(ctx context.Context, bytes int) error {
	for ; s.Limit != nil && bytes > 0; bytes -= s.Limit.Burst() {
		if err := s.Limit.WaitN(ctx, min(bytes, s.Limit.Burst())); err != nil {
			return err
		}
	}
	return nil
}
