package copier

import (
	"cmp"
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"golang.org/x/sync/semaphore"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// Beyond these, changes wait at the source and not in our memory.
const maxQueued, maxQueuedBytes = 4096, 16 << 20

// delivery is the changes of one answer that lie in the ranges.
type delivery struct {
	events []*mvccpb.Event
	// through is the last revision that has now been delivered whole. With fragment, a part of the next has too.
	through, bytes int64
	fragment       bool
}

// follow returns once Applied has reached until, which drain may replace. It is then exactly what the destination holds.
func (s *Stream) follow(ctx context.Context, until int64, drain <-chan int64) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	queue, room := make(chan delivery, maxQueued), semaphore.NewWeighted(maxQueuedBytes)
	from := s.Applied() + 1
	go func() { cancel(s.watch(ctx, from, queue, room)) }()
	var pending batch
	for exact := true; !exact || s.Applied() < until; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case until = <-drain:
		case d := <-queue:
			if err := s.apply(ctx, &pending, d, len(queue) == 0 || d.through >= until); err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			exact = !d.fragment && len(pending.changes) == 0
			room.Release(d.bytes)
		}
	}
	return nil
}

func (s *Stream) apply(ctx context.Context, pending *batch, d delivery, last bool) error {
	for _, e := range d.events {
		if !pending.takes(e.Kv) {
			// A revision may be cut in two here, so the checkpoint stays before it.
			if err := s.flush(ctx, pending, e.Kv.ModRevision-1); err != nil {
				return err
			}
		}
		if err := s.leases.ensure(ctx, e.Kv.Lease); err != nil {
			return err
		}
		pending.add(change{e.Kv, e.Type == mvccpb.DELETE})
	}
	switch {
	case len(pending.changes) == 0:
		s.applied.Store(d.through)
	case last:
		return s.flush(ctx, pending, d.through)
	}
	return nil
}

func (s *Stream) watch(ctx context.Context, from int64, queue chan<- delivery, room *semaphore.Weighted) error {
	err := etcdcluster.WatchAll(ctx, s.Source, from, func(events []*mvccpb.Event, through int64) error {
		d := delivery{through: through, fragment: through < events[len(events)-1].Kv.ModRevision}
		for _, e := range events {
			if s.Ranges.Has(string(e.Kv.Key)) {
				d.events, d.bytes = append(d.events, e), d.bytes+int64(size(e.Kv))
			}
		}
		d.bytes = min(d.bytes, maxQueuedBytes)
		if err := room.Acquire(ctx, d.bytes); err != nil {
			return err
		}
		select {
		case queue <- d:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return fmt.Errorf("watch the source: %w", err)
}
