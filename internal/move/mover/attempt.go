package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/move/copier"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// attempt is one term, and the connections that it uses. Any failure ends it.
type attempt struct {
	*mover
	ballot       fence.Ballot
	conns        map[string]*grpc.ClientConn // by workload
	destinations map[string]*copier.Destination
	streams      []*copier.Stream
	// ceilings has, for each stream, the revision that its destination began at.
	ceilings []int64
	caches   caches
	paused   bool
	// advanced is true if it has copied anything, or has had a current copy.
	advanced, filled atomic.Bool

	mu       sync.Mutex
	progress fence.Progress
}

func (a *attempt) enter(s step) {
	a.Log.Info(string(s))
	a.note(func(p *fence.Progress) { p.Step = string(s) })
	failpoint.Reach(string(s))
}

func (a *attempt) note(change func(*fence.Progress)) fence.Progress {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.progress)
	a.progress.At = time.Now().UTC()
	return a.progress
}

// reach returns the attempt's connection to a cluster, which has said that it is the right one.
func (a *attempt) reach(ctx context.Context, p record.Place) (*grpc.ClientConn, error) {
	built := a.Record.Generation(p.Name, p.Generation)
	name := built.Built().Names().Workload
	if conn := a.conns[name]; conn != nil {
		return conn, nil
	}
	cluster, err := a.Cluster(built.Built())
	if err != nil {
		return nil, err
	}
	// A source that has handed its kinds on says so, and a mover may start after that.
	want := a.Record.Identity(built)
	want.Kinds, want.Layout = nil, a.after.Number
	conn, err := cluster.Reach(ctx, &want)
	if err != nil {
		return nil, fmt.Errorf("shard %s: %w", p.Name, err)
	}
	a.conns[name] = conn
	return conn, nil
}

func (a *attempt) close() {
	for _, conn := range a.conns {
		_ = conn.Close() // every request has had its answer
	}
}

// eachFence goes on after a cluster that fails, because clients of the others may be waiting.
func (a *attempt) eachFence(ctx context.Context, places []record.Place, do func(fence.Fence) error) error {
	var errs []error
	for _, p := range places {
		conn, err := a.reach(ctx, p)
		if err == nil {
			err = do(fence.Fence{Conn: conn, Layout: a.after.Number})
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (a *attempt) sources() (places []record.Place) {
	for _, s := range keyspace.Sources(a.transfers) {
		places = append(places, s.Place)
	}
	return places
}

// run returns nil once there is nothing left for a mover to do.
func (a *attempt) run(ctx context.Context) (err error) {
	a.conns, a.progress.Problem = map[string]*grpc.ClientConn{}, a.problem
	a.enter(connecting)
	a.ballot.Layout = a.after.Number
	if a.ballot.Conn, err = a.reach(ctx, a.before.Places[0]); err != nil {
		return err
	}
	state, err := a.judge(ctx)
	switch {
	case err != nil:
		return err
	case state.Verdict == nil:
		verdict, err := a.carry(ctx)
		if err != nil {
			return err
		}
		return a.finish(ctx, verdict)
	case !state.Verdict.Committed:
		a.Log.Warn("the move has been given up", "cause", state.Verdict.Reason)
		return errors.Join(a.lift(ctx), a.Servers.Withdraw(ctx))
	case state.Progress.Step != string(finished):
		a.progress = state.Progress
		return a.finish(ctx, *state.Verdict)
	}
	return a.open(ctx) // this mover may have woken late, and protected them again
}

// judge reads the ballot, and first gives the move up if it must be.
func (a *attempt) judge(ctx context.Context) (fence.State, error) {
	state, err := a.ballot.Read(ctx)
	if err != nil || state.Verdict != nil {
		return state, err
	}
	reason := a.hopeless()
	if reason == "" && !state.Current {
		if _, err := a.Servers.Standby(ctx); err == nil {
			reason = fence.Stale
		}
	}
	if reason == "" {
		return state, nil
	}
	if err := a.ballot.GiveUp(ctx, reason); err != nil {
		return state, errors.Join(err, a.lift(ctx))
	}
	return a.ballot.Read(ctx)
}

// lift spares clients the wait for the watchdogs.
func (a *attempt) lift(ctx context.Context) error {
	return a.eachFence(ctx, a.sources(), func(f fence.Fence) error {
		_, err := f.Lift(ctx, a.ballot)
		return err
	})
}

// carry returns once it has committed.
func (a *attempt) carry(ctx context.Context) (verdict fence.Verdict, _ error) {
	term, err := a.ballot.Claim(ctx)
	if err != nil {
		return verdict, err
	}
	if err := a.prepare(ctx, term); err != nil {
		return verdict, errors.Join(err, term.Report(ctx, a.note(func(p *fence.Progress) { p.Problem = err.Error() }), false))
	}
	work, stop := context.WithCancelCause(ctx)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer stop(nil)
	// The copy ends before the commit, and with it the reports, which a verdict would make fail.
	copying, stopCopying := context.WithCancel(work)
	defer stopCopying()
	run := func(task func(context.Context) error) {
		beside.Go(func() {
			if err := task(copying); copying.Err() == nil {
				stop(err)
			}
		})
	}
	run(func(ctx context.Context) error { return a.report(ctx, term) })
	err = a.fill(work, run)
	if err == nil {
		err = a.awaitStandby(work)
	}
	if err == nil {
		verdict, err = a.pause(work, term, func() {
			stopCopying()
			beside.Wait()
		})
	}
	if err != nil {
		return verdict, cmp.Or(context.Cause(work), err)
	}
	return verdict, nil
}

func (a *attempt) prepare(ctx context.Context, term fence.Term) error {
	if err := a.lift(ctx); err != nil {
		return err
	}
	a.destinations = map[string]*copier.Destination{}
	for _, p := range keyspace.Destinations(a.transfers) {
		conn, err := a.reach(ctx, p)
		if err != nil {
			return err
		}
		if a.destinations[p.Name], err = copier.Claim(ctx, conn, term.Number); err == nil {
			err = fence.Fence{Conn: conn, Layout: a.after.Number}.Protect(ctx)
		}
		if err != nil {
			return fmt.Errorf("shard %s: %w", p.Name, err)
		}
	}
	var limit *rate.Limiter
	if a.BytesPerSecond > 0 {
		limit = rate.NewLimiter(rate.Limit(a.BytesPerSecond), int(min(a.BytesPerSecond, 1<<20)))
	}
	for _, s := range keyspace.Sources(a.transfers) {
		conn, err := a.reach(ctx, s.Place)
		if err == nil {
			err = fence.Fence{Conn: conn, Layout: a.after.Number}.Prepare(ctx, a.before.Places[0].Generation, s.Leaving)
		}
		if err != nil {
			return fmt.Errorf("shard %s: %w", s.Name, err)
		}
		for _, t := range a.transfers {
			if t.From.Is(s.Place) {
				a.ceilings = append(a.ceilings, a.Record.Generation(t.To.Name, t.To.Generation).Incarnation.StartRevision)
				a.streams = append(a.streams, &copier.Stream{Name: s.Name, Source: conn, To: a.destinations[t.To.Name], Ranges: t.Ranges, Limit: limit, Changed: a.caches.changed})
			}
		}
	}
	a.caches.root, a.caches.transfers = keyspace.Root(a.Record.KeyPrefix), a.transfers
	return nil
}

// fill takes one stream at a time, so that the mover's memory does not grow with their number.
func (a *attempt) fill(ctx context.Context, run func(func(context.Context) error)) error {
	a.enter(copying)
	for _, s := range a.streams {
		if err := s.Fill(ctx); err != nil {
			return fmt.Errorf("copy from shard %s: %w", s.Name, err)
		}
		run(s.Follow)
	}
	a.filled.Store(true)
	a.enter(following)
	return nil
}

// catchUp also holds the rule of every move: each revision that a client can have seen lies below the destination's.
func (a *attempt) catchUp(ctx context.Context) error {
	if err := each(ctx, a.streams, func(ctx context.Context, s *copier.Stream) error { return s.CatchUp(ctx) }); err != nil {
		return err
	}
	for i, s := range a.streams {
		if s.Applied() >= a.ceilings[i] {
			return fmt.Errorf("shard %s: %w", s.Name, errOutrun)
		}
	}
	return nil
}

// each runs do for all at once, and returns the first error.
func each[T any](ctx context.Context, all []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for _, one := range all {
		group.Go(func() error { return do(ctx, one) })
	}
	return group.Wait()
}
