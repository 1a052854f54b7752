package move

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/move/copier"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// cleanUp leaves the clusters that stay without a trace of the move.
func (s *pass) cleanUp(ctx context.Context) (err error) {
	rec := s.plane.Record
	_, after := rec.Layouts()
	all, committed := transfers(rec), rec.Move.Committed
	if committed {
		// The mover may have died before it opened them.
		for _, p := range keyspace.Destinations(all) {
			err = errors.Join(err, s.unfence(ctx, p, after.Number))
		}
	}
	// An old apiserver would tell its watchers that every moved object was deleted.
	left, stopErr := s.StopServers(ctx)
	if err = errors.Join(err, stopErr); committed && (left != "" || err != nil) {
		s.Waiting = left + " has yet to end"
		return err
	}
	for _, source := range keyspace.Sources(all) {
		if !rec.Now().Has(source.Place) {
			continue
		}
		err = errors.Join(err, s.with(ctx, source.Place, func(conn *grpc.ClientConn) error {
			if committed {
				if err := s.handOver(ctx, conn, source); err != nil {
					return err
				}
			}
			return fence.Fence{Conn: conn, Layout: after.Number}.Remove(ctx)
		}))
	}
	if err != nil {
		return err
	}
	pause := rec.Move.Pause
	if committed && pause == 0 {
		// It is only a figure, and its keeper may be a generation that nothing heals any more.
		_ = s.withBallot(ctx, func(_ fence.Ballot, state fence.State) error {
			pause = state.Progress.Pause
			return nil
		})
	}
	return s.Update(ctx, func(rec *record.Record) {
		rec.Move.Pause = pause
		rec.Move.Enter(v1alpha1.MoveRetiring, s.now)
	})
}

func (s *pass) unfence(ctx context.Context, p record.Place, layout int) error {
	return s.with(ctx, p, func(conn *grpc.ClientConn) error { return fence.Fence{Conn: conn, Layout: layout}.Remove(ctx) })
}

// handOver has a source say that its kinds are fewer, so that no apiserver of an earlier layout
// starts on it, and then deletes its copy.
func (s *pass) handOver(ctx context.Context, conn *grpc.ClientConn, source keyspace.Source) error {
	stored, err := etcdcluster.Get(ctx, conn, record.IdentityKey)
	var identity record.Identity
	if err == nil {
		err = json.Unmarshal(stored.GetValue(), &identity)
	}
	if rec := s.plane.Record; err == nil && identity.Layout < rec.Layout {
		identity.Layout, identity.Kinds = rec.Layout, rec.Shard(source.Name).Kinds
		err = putIdentity(ctx, conn, identity, stored.ModRevision)
	}
	if err != nil {
		return fmt.Errorf("update %s: %w", record.IdentityKey, err)
	}
	return copier.Erase(ctx, conn, source.Leaving)
}

func putIdentity(ctx context.Context, conn *grpc.ClientConn, identity record.Identity, replaces int64) error {
	value, err := json.Marshal(identity)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	done, err := pb.NewKVClient(conn).Txn(ctx, &pb.TxnRequest{
		Compare: []*pb.Compare{etcdcluster.WrittenAt(record.IdentityKey, replaces)}, Success: []*pb.RequestOp{etcdcluster.Put(record.IdentityKey, value, 0)},
	})
	if err == nil && !done.Succeeded {
		return record.ErrStale
	}
	return err
}

// retire deletes what only the layout that does not serve had.
func (s *pass) retire(ctx context.Context) error {
	m := s.plane.Record.Move
	var aside []shard.Shard
	for _, built := range m.Standby {
		aside = append(aside, built.Built())
	}
	left, err := s.StopServers(ctx)
	if err == nil && left == "" {
		left, err = s.Discard(ctx, aside)
	}
	if err != nil || left != "" {
		s.Waiting = left + " has yet to go"
		return err
	}
	// No mover is left now. One that woke late may have put a fence back.
	_, after := s.plane.Record.Layouts()
	for _, p := range s.plane.Record.Now().Places {
		touched := func(t keyspace.Transfer) bool { return t.From.Is(p) || t.To.Is(p) }
		if !m.Restore && slices.ContainsFunc(transfers(s.plane.Record), touched) {
			if err := s.unfence(ctx, p, after.Number); err != nil {
				return err
			}
		}
	}
	retired, err := credentials.Retire(ctx, s.Store(), s.plane)
	if err != nil {
		return err
	}
	return s.Update(ctx, func(rec *record.Record) { end(rec, retired, s.now) })
}
