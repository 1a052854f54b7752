package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const (
	// closeEnough is how quickly the copy must catch up for a pause to begin. After patience for
	// that, the deadline alone bounds the pause.
	closeEnough, closePatience = 10 * time.Millisecond, 10 * time.Second
	// restAfterPause lets controllers renew their Leases between two pauses.
	restAfterPause = 5 * time.Second
)

// awaitSwitch returns when the record allows a pause, and that would be short.
func (a *attempt) awaitSwitch(ctx context.Context) error {
	if a.pauses > 0 {
		delay.Sleep(ctx, restAfterPause)
	}
	if err := a.outlast(ctx, v1alpha1.MoveCopying); err != nil {
		return err
	}
	// Until then a move is given up without a verdict.
	if allowed, err := a.inPhase(ctx, v1alpha1.MoveSwitching); !allowed {
		return errors.Join(err, fence.ErrOvertaken)
	}
	for first := time.Now(); ; {
		began := time.Now()
		if err := each(ctx, a.streams, catchUp); err != nil || time.Since(began) < closeEnough || time.Since(first) > closePatience {
			return err
		}
	}
}

func catchUp(ctx context.Context, s *stream) error {
	revision, err := etcdcluster.Revision(ctx, s.Source)
	for err == nil && s.Applied() < revision {
		delay.Sleep(ctx, time.Millisecond)
		err = context.Cause(ctx)
	}
	return err
}

// pause is the only time in which requests for the moving kinds wait.
func (a *attempt) pause(ctx context.Context, term fence.Term, stopReporting func()) (verdict fence.Verdict, _ error) {
	a.enter(fence.Fencing)
	// The clock runs while the process is frozen, so one that wakes late sends nothing more.
	ctx, cancel := context.WithTimeout(ctx, fence.Deadline)
	defer cancel()
	a.paused = true
	a.pauses++
	ticket, err := term.Open(ctx)
	if err != nil {
		return verdict, err
	}
	verdict = fence.Verdict{Committed: true, FencedAt: time.Now()}
	if err := each(ctx, a.sources, a.raise); err != nil {
		return verdict, err
	}

	a.enter(fence.Draining)
	if verdict.Cut, err = a.drain(ctx); err != nil {
		return verdict, fmt.Errorf("drain the sources: %w", err)
	}

	stopReporting()
	a.enter(fence.Committing)
	return verdict, ticket.Commit(ctx, verdict)
}

// raise has each of the source's streams end at its fence.
func (a *attempt) raise(ctx context.Context, from source) error {
	fenced, err := from.hold.Raise(ctx, from.Leaving)
	if err != nil {
		return fmt.Errorf("shard %s: %w", from.Name, err)
	}
	for _, s := range a.streams {
		if s.Name == from.Name {
			s.drain <- fenced
		}
	}
	return nil
}

// drain also holds the rule of every move: each revision that a client can have seen lies below the destination's.
func (a *attempt) drain(ctx context.Context) (record.Cut, error) {
	cut := record.Cut{}
	for _, s := range a.streams {
		select {
		case <-s.drained:
		case <-ctx.Done():
			return cut, context.Cause(ctx)
		}
		if s.Applied() >= s.To.Start {
			return cut, fmt.Errorf("shard %s: %w", s.Name, errOutrun)
		}
	}
	for name, d := range a.destinations {
		end, err := d.Mark(ctx)
		if err != nil {
			return cut, fmt.Errorf("shard %s: %w", name, err)
		}
		copied := record.Copied{Start: d.Start, End: end, Sources: map[string]int64{}}
		for _, s := range a.streams {
			if s.To == d {
				copied.Sources[s.Name] = s.Applied()
			}
		}
		cut[name] = copied
	}
	return cut, nil
}

// finish goes forward from a commit. A destination that is away does not hold up the others.
func (a *attempt) finish(ctx context.Context, verdict fence.Verdict) error {
	a.enter(fence.Opening)
	var err error
	for _, p := range keyspace.Destinations(a.transfers) {
		err = errors.Join(err, a.with(ctx, p, func(conn *grpc.ClientConn) error {
			return fence.Destination{Conn: conn, Layout: a.after.Number, Name: p.Name}.Open(ctx, verdict.Cut, a.transfers)
		}))
	}
	if err != nil {
		return err
	}
	pause := time.Since(verdict.FencedAt)
	if err := a.ballot.Finish(ctx, a.note(func(p *fence.Progress) {
		p.Keys, p.Lag, p.Problem, p.Pause = max(p.Keys, a.compared()), 0, "", cmp.Or(p.Pause, pause)
	})); err != nil {
		return err
	}
	a.enter(fence.Finished)
	return nil
}
