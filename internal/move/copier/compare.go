package copier

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"golang.org/x/sync/errgroup"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/router/guard"
)

// batchesInFlight lets several batches share one fsync.
const batchesInFlight = 8

// compare reads both sides in full, and repairs each key in which the destination differs from the source as
// that was at a revision. It returns the first such key, if there is one. A key from the source's own trail
// is repaired without a word, as its seed could not have the revision that clients know.
func (s *Stream) compare(ctx context.Context, revision int64) (differing string, _ error) {
	s.keys.Store(0)
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(batchesInFlight + 1)
	var pending batch
	send := func() {
		if b := pending; len(b.changes) > 0 {
			writes.Go(func() error { return s.To.apply(ctx, b) })
		}
		pending = batch{}
	}
	repair := func(c change, differs bool) error {
		if !pending.takes(c.KeyValue) {
			send()
		}
		if differs {
			differing = cmp.Or(differing, string(c.Key))
		}
		pending.add(c)
		return s.leases.ensure(ctx, c.Lease)
	}
	writes.Go(func() error {
		// The destination is read as it was too, or the cursor would meet what has just been written.
		before, err := etcdcluster.Revision(ctx, s.To.conn)
		for _, r := range s.Ranges {
			if err == nil {
				err = s.diff(ctx, r, revision, before, repair)
			}
		}
		if err == nil {
			send()
		}
		return err
	})
	err := writes.Wait()
	return differing, err
}

func (s *Stream) diff(ctx context.Context, r keyspace.Range, atSource, atDestination int64, repair func(c change, differs bool) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	want := readAsShown(ctx, cursor{conn: s.Source, rest: r, revision: atSource}, s.arrival)
	have := readAsShown(ctx, cursor{conn: s.To.conn, rest: r, revision: atDestination}, &guard.Arrival{Start: s.To.Start, End: atDestination})
	for {
		w, err := want.peek()
		if err != nil {
			return fmt.Errorf("read the source: %w", err)
		}
		h, err := have.peek()
		switch {
		case err != nil:
			return fmt.Errorf("read the destination: %w", err)
		case w == nil && h == nil:
			return nil
		case w == nil || h != nil && bytes.Compare(h.Key, w.Key) < 0:
			have.skip()
			err = repair(change{&mvccpb.KeyValue{Key: h.Key}, true}, true)
		default:
			want.skip()
			s.keys.Add(1)
			exists := h != nil && bytes.Equal(h.Key, w.Key)
			if exists {
				have.skip()
			}
			same := exists && h.Lease == w.Lease && bytes.Equal(h.Value, w.Value)
			if err = s.Limit.Wait(ctx, len(w.Key)+len(w.Value)); err == nil && (!same || h.ModRevision != w.ModRevision) {
				err = repair(change{w, false}, !same || !s.arrival.Copied(h.ModRevision))
			}
		}
		if err != nil {
			return err
		}
	}
}
