package move

import (
	"cmp"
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

// routersLimit is how long the clean-up waits for routers. One that takes longer is safe, and its watches may end.
const routersLimit = 2 * time.Minute

func destinations(rec *record.Record) []record.Place { return keyspace.Destinations(transfers(rec)) }

// remainingSources are those that are part of the layout that serves.
func remainingSources(rec *record.Record) []keyspace.Source {
	return slices.DeleteFunc(keyspace.Sources(transfers(rec)), func(s keyspace.Source) bool { return !rec.Now().Has(s.Place) })
}

// cleanUp leaves the clusters that stay with only what the verdict says that they have.
func (s *pass) cleanUp(ctx context.Context) error {
	m, cleanUp := s.plane.Record.Move, s.cleanUpLive
	if m.Inherited() {
		cleanUp = s.cleanUpInherited
	}
	if done, err := cleanUp(ctx); !done {
		return err
	}
	var last fence.Progress
	if m.Committed {
		// They are only figures, and their keeper may be a generation that nothing heals any more.
		_ = s.withBallot(ctx, func(_ fence.Ballot, state fence.State) error {
			last = state.Progress
			return nil
		})
	}
	return s.Update(ctx, func(rec *record.Record) {
		rec.Move.Keys, rec.Move.Pause = cmp.Or(last.Keys, m.Keys), cmp.Or(last.Pause, m.Pause)
		rec.Move.Enter(v1alpha1.MoveRetiring, s.now)
	})
}

func (s *pass) cleanUpLive(ctx context.Context) (done bool, err error) {
	rec := s.plane.Record
	if err := s.settle(ctx); err != nil || !rec.Move.Committed {
		return err == nil, err
	}
	routers, err := s.Routers(ctx)
	if err != nil {
		return false, err
	}
	if i := slices.IndexFunc(routers, func(r Router) bool { return !r.Done }); i >= 0 && s.now.Sub(rec.Move.Since) < routersLimit {
		s.Waiting = "the router of " + routers[i].Server + " has yet to leave the sources"
		return false, nil
	}
	for _, source := range remainingSources(rec) {
		err = errors.Join(err, s.handOver(ctx, source))
	}
	return err == nil, err
}

// settle does all that clients wait for once there is a verdict, in case the mover has not. It goes on after a
// cluster that fails, because clients of the others may be waiting.
func (s *pass) settle(ctx context.Context) (err error) {
	rec := s.plane.Record
	if cut := rec.Move.Cut; rec.Move.Committed {
		for _, p := range destinations(rec) {
			err = errors.Join(err, s.withDestination(ctx, p, func(d fence.Destination) error { return d.Force(ctx, cut, transfers(rec)) }))
		}
	}
	for _, source := range remainingSources(rec) {
		err = errors.Join(err, s.with(ctx, source.Place, func(conn *grpc.ClientConn) error {
			return fence.Source{Conn: conn, Layout: rec.Moves.Layout}.Release(ctx, rec.Move.Committed)
		}))
	}
	return err
}

// handOver has a source say that its kinds are fewer, so that no apiserver of an earlier layout
// starts on it, and then deletes its copy.
func (s *pass) handOver(ctx context.Context, source keyspace.Source) error {
	return s.with(ctx, source.Place, func(conn *grpc.ClientConn) error {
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
	})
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
	var left string
	var err error
	if !m.Live() {
		left, err = s.StopServers(ctx)
	}
	if err == nil && left == "" {
		left, err = s.Discard(ctx, aside)
	}
	if err != nil || left != "" {
		s.Waiting = left + " has yet to go"
		return err
	}
	// No mover is left now. That of an earlier release may have woken late, and put a fence back.
	if m.Inherited() {
		for _, p := range s.plane.Record.Now().Places {
			if err := s.removeAuthFence(ctx, p); err != nil {
				return err
			}
		}
	}
	retired, err := credentials.Retire(ctx, s.Store(), s.plane)
	if err != nil {
		return err
	}
	return s.Update(ctx, func(rec *record.Record) {
		if m.Live() && m.Committed && s.plane.MoveRate() == 0 {
			rec.Moves.Pace = learn(rec.Moves.Pace, m.Work, time.Since(m.Began), s.plane.Local)
		}
		end(rec, retired, s.now)
	})
}
