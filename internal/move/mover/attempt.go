package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/move/copier"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const recordPoll = 250 * time.Millisecond

// attempt is one term, and the connections that it uses. Any failure ends it.
type attempt struct {
	*mover
	ballot       fence.Ballot
	conns        map[string]*grpc.ClientConn // by workload
	sources      []source
	destinations map[string]*copier.Destination
	paused       bool
	// advanced is true once it has got further than to connect.
	advanced atomic.Bool

	mu       sync.Mutex
	streams  []*stream
	progress fence.Progress
}

type source struct {
	keyspace.Source
	hold fence.Hold
}

// stream is a transfer. drained is closed when it has reached the revision that was sent to drain.
type stream struct {
	*copier.Stream
	drain   chan int64
	drained chan struct{}
}

func (a *attempt) enter(s fence.Step) {
	a.Log.Info(string(s))
	a.note(func(p *fence.Progress) { p.Step, p.Since = s, time.Now().UTC() })
	failpoint.Reach(string(s))
}

func (a *attempt) note(change func(*fence.Progress)) fence.Progress {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.progress)
	a.progress.At = time.Now().UTC()
	return a.progress
}

func (a *attempt) built(p record.Place) *record.Shard {
	return a.Record.Generation(p.Name, p.Generation)
}

// reach returns the attempt's connection to a cluster, which has said that it is the right one.
func (a *attempt) reach(ctx context.Context, p record.Place) (*grpc.ClientConn, error) {
	built := a.built(p)
	name := built.Built().Names().Workload
	if conn := a.conns[name]; conn != nil {
		return conn, nil
	}
	cluster, err := a.Cluster(built.Built())
	if err != nil {
		return nil, err
	}
	conn, err := cluster.Reach(ctx, new(a.Record.IdentityInMove(built)))
	if err != nil {
		return nil, fmt.Errorf("shard %s: %w", p.Name, err)
	}
	a.conns[name] = conn
	return conn, nil
}

// with calls use on a cluster, and names that in an error.
func (a *attempt) with(ctx context.Context, p record.Place, use func(*grpc.ClientConn) error) error {
	conn, err := a.reach(ctx, p)
	if err != nil {
		return err
	}
	if err := use(conn); err != nil {
		return fmt.Errorf("shard %s: %w", p.Name, err)
	}
	return nil
}

func (a *attempt) close() {
	for _, conn := range a.conns {
		_ = conn.Close() // every request has had its answer
	}
}

// run returns nil once there is nothing left for a mover to do.
func (a *attempt) run(ctx context.Context) (err error) {
	a.conns, a.progress.Problem = map[string]*grpc.ClientConn{}, a.problem
	a.enter(fence.Connecting)
	a.ballot = fence.Ballot{Layout: a.after.Number, Arbiter: a.Record.Move.Arbiter}
	if a.ballot.Conn, err = a.reach(ctx, a.before.Places[0]); err != nil {
		return err
	}
	state, err := a.judge(ctx)
	switch {
	case err != nil:
		return err
	case state.Lost:
		a.Log.Warn("the default shard has been rebuilt, so the destinations decide")
	case state.Verdict == nil:
		verdict, err := a.carry(ctx, state)
		if err != nil {
			return err
		}
		return a.finish(ctx, verdict)
	case !state.Verdict.Committed:
		a.Log.Warn("the move has been given up", "cause", state.Verdict.Reason)
	default:
		a.progress = state.Progress
		return a.finish(ctx, *state.Verdict)
	}
	return nil
}

// judge reads the ballot, and first gives the move up if it must be.
func (a *attempt) judge(ctx context.Context) (fence.State, error) {
	if reason := a.hopeless(); reason != "" {
		if err := a.ballot.GiveUp(ctx, reason); err != nil {
			return fence.State{}, err
		}
	}
	return a.ballot.Read(ctx)
}

// carry returns once it has committed.
func (a *attempt) carry(ctx context.Context, state fence.State) (verdict fence.Verdict, _ error) {
	term, err := a.ballot.Claim(ctx, state)
	if err != nil {
		return verdict, err
	}
	snapshots, err := a.holdSources(ctx, term, state.Snapshots)
	if err != nil {
		return verdict, errors.Join(err, term.Report(ctx, a.note(func(p *fence.Progress) { p.Problem = err.Error() })))
	}
	work, stop := context.WithCancelCause(ctx)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer stop(nil)
	// The reports end before the commit, which would make them fail.
	reporting, stopReporting := context.WithCancel(work)
	defer stopReporting()
	run := func(ctx context.Context, task func(context.Context) error) {
		beside.Go(func() {
			if err := task(ctx); err != nil && ctx.Err() == nil {
				stop(err)
			}
		})
	}
	run(reporting, func(ctx context.Context) error { return a.report(ctx, term) })
	for _, s := range a.sources {
		run(reporting, s.hold.Keep)
	}

	err = a.found(work, snapshots)
	if err == nil {
		err = a.verify(work, term, snapshots, func(follow func(context.Context) error) { run(work, follow) })
	}
	if err == nil {
		err = a.awaitSwitch(work)
	}
	if err == nil {
		verdict, err = a.pause(work, term, stopReporting)
	}
	if err != nil {
		return verdict, cmp.Or(context.Cause(work), err)
	}
	return verdict, nil
}

// holdSources returns the revision of each that the seeds are of.
func (a *attempt) holdSources(ctx context.Context, term fence.Term, fixed map[string]int64) (map[string]int64, error) {
	held := map[string]int64{}
	for _, s := range keyspace.Sources(a.transfers) {
		if err := a.with(ctx, s.Place, func(conn *grpc.ClientConn) error {
			at := fence.Source{Conn: conn, Layout: a.after.Number}
			hold, err := at.Hold(ctx)
			a.sources, held[s.Name] = append(a.sources, source{s, hold}), hold.Revision
			return errors.Join(err, at.Lift(ctx, a.ballot))
		}); err != nil {
			return nil, err
		}
	}
	if fixed != nil {
		return fixed, nil
	}
	return held, term.FixSnapshots(ctx, held)
}

// inPhase reads the record again.
func (a *attempt) inPhase(ctx context.Context, phase v1alpha1.MovePhase) (bool, error) {
	rec, err := a.Reread(ctx)
	return err == nil && rec.Moves.Layout == a.after.Number && rec.Move.In(phase), err
}

// outlast returns once the record is past a phase. It does not mind a record that cannot be read for a while.
func (a *attempt) outlast(ctx context.Context, phase v1alpha1.MovePhase) error {
	for {
		if still, err := a.inPhase(ctx, phase); err == nil && !still {
			return nil
		}
		if !delay.Sleep(ctx, recordPoll) {
			return context.Cause(ctx)
		}
	}
}

// found returns once the destinations have no more need of seeds.
func (a *attempt) found(ctx context.Context, snapshots map[string]int64) error {
	preparing, err := a.inPhase(ctx, v1alpha1.MovePreparing)
	if preparing && !a.seeded {
		a.enter(fence.Seeding)
		err = a.writeSeeds(ctx, snapshots)
		a.seeded = err == nil
	}
	if preparing && err == nil {
		a.advanced.Store(true)
		a.enter(fence.Founding)
		err = a.outlast(ctx, v1alpha1.MovePreparing)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(a.Dir)
}

// verify takes one stream at a time, so that the mover's memory does not grow with their number.
func (a *attempt) verify(ctx context.Context, term fence.Term, snapshots map[string]int64, beside func(func(context.Context) error)) error {
	a.enter(fence.Comparing)
	a.destinations = map[string]*copier.Destination{}
	for _, p := range keyspace.Destinations(a.transfers) {
		if err := a.with(ctx, p, func(conn *grpc.ClientConn) (err error) {
			a.destinations[p.Name], err = copier.Claim(ctx, conn, term.Number)
			return err
		}); err != nil {
			return err
		}
		beside(a.destinations[p.Name].KeepLeases)
	}
	limit := copier.NewLimit(a.BytesPerSecond)
	for _, t := range a.transfers {
		from, to := a.source(t.From.Name), a.destinations[t.To.Name]
		if from.hold.Revision >= to.Start {
			return fmt.Errorf("shard %s: %w", from.Name, errOutrun)
		}
		s := &stream{
			Stream: &copier.Stream{Name: from.Name, Source: from.hold.Conn, To: to, Ranges: t.Ranges, Seeded: snapshots[from.Name], Limit: limit},
			drain:  make(chan int64, 1), drained: make(chan struct{}),
		}
		a.note(func(*fence.Progress) { a.streams = append(a.streams, s) })
		if err := s.Verify(ctx); err != nil {
			return fmt.Errorf("copy from shard %s: %w", s.Name, err)
		}
		beside(func(ctx context.Context) error {
			if err := s.Follow(ctx, s.drain); err != nil {
				return fmt.Errorf("follow shard %s: %w", s.Name, err)
			}
			close(s.drained)
			return nil
		})
	}
	a.advanced.Store(true)
	a.enter(fence.Following)
	return nil
}

func (a *attempt) source(name string) source {
	return a.sources[slices.IndexFunc(a.sources, func(s source) bool { return s.Name == name })]
}

// each runs do for all at once, and returns the first error.
func each[T any](ctx context.Context, all []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, one := range all {
		group.Go(func() error { return do(ctx, one) })
	}
	return group.Wait()
}
