package move

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// steer takes a move towards its verdict. withdrawn says why it is no longer wanted, if it is not.
func (s *pass) steer(ctx context.Context, withdrawn string) error {
	m := s.plane.Record.Move
	seen := observation{now: s.now, move: m, withdrawn: withdrawn}
	d := decide(seen)
	if withdrawn == "" || mayCommit(m) {
		if err := s.withBallot(ctx, func(ballot fence.Ballot, state fence.State) (err error) {
			if seen.ballot = state; state.Lost && mayCommit(m) {
				seen.ballot.Verdict, err = s.askDestinations(ctx)
			} else if withdrawn == "" {
				seen.awaited, err = s.awaited(ctx, state.Progress)
			}
			if s.Waiting, d = seen.awaited, decide(seen); err == nil && d.abandon {
				return ballot.GiveUp(ctx, d.failure)
			}
			return err
		}); err != nil {
			return err
		}
	}
	if d.phase == m.Phase {
		return nil
	}
	return s.Update(ctx, func(rec *record.Record) {
		if d.phase == v1alpha1.MoveFinishing {
			verdict := seen.ballot.Verdict
			rec.Move.Cut, rec.Move.Keys = verdict.Cut, max(rec.Move.Keys, seen.ballot.Progress.Keys)
			if rec.Move.Pause = seen.ballot.Progress.Pause; rec.Move.Pause == 0 && !verdict.FencedAt.IsZero() {
				rec.Move.Pause = time.Since(verdict.FencedAt) // unless the mover tells yet, the next step ends it
			}
		}
		enter(rec, d, s.now)
	})
}

// awaited says what the next phase lacks beside the mover's work.
func (s *pass) awaited(ctx context.Context, progress fence.Progress) (string, error) {
	switch m := s.plane.Record.Move; {
	case m.In(v1alpha1.MovePreparing):
		return s.unformed(ctx), nil
	case !m.In(v1alpha1.MoveCopying):
		return "", nil
	}
	routers, err := s.Routers(ctx) // from the start, so that they hear of the move during the comparison
	if err != nil || progress.Step != fence.Following {
		return "", err
	}
	for _, r := range routers {
		switch {
		case r.Silence != "":
			return fmt.Sprintf("the router of %s does not answer: %s", r.Server, r.Silence), nil
		case r.Layout != s.plane.Record.Moves.Layout:
			return fmt.Sprintf("the router of %s has yet to hear of the move", r.Server), nil
		case r.Unreached != "":
			return fmt.Sprintf("for the router of %s, %s", r.Server, r.Unreached), nil
		}
	}
	return s.unrouted(ctx)
}

// askDestinations decides a move whose ballot is lost. No router has written to a destination that is not open.
func (s *pass) askDestinations(ctx context.Context) (*fence.Verdict, error) {
	verdict := fence.Verdict{Reason: rebuilt}
	for _, p := range destinations(s.plane.Record) {
		if err := s.withDestination(ctx, p, func(d fence.Destination) (err error) {
			verdict, err = d.Shut(ctx, rebuilt)
			return err
		}); err != nil || verdict.Committed {
			return &verdict, err
		}
	}
	return &verdict, nil
}

// enter writes a decision to the record. Finishing is the first phase under the new layout.
func enter(rec *record.Record, d decision, now time.Time) {
	if rec.Move.In(v1alpha1.MovePreparing) && d.failure == "" {
		for i := range rec.Move.Standby {
			rec.Move.Standby[i].Phase = record.Formed
		}
	}
	if d.phase == v1alpha1.MoveFinishing {
		*rec = *rec.Other()
		rec.Moves.Trail = rec.Moves.Trail || rec.Move.Live()
	}
	rec.Move.Failure = d.failure
	rec.Move.Enter(d.phase, now)
}

// unformed says what keeps the destinations from having all their members, if anything does.
func (s *pass) unformed(ctx context.Context) string {
	for _, destination := range s.plane.Standby() {
		state, err := s.Observe(ctx, destination)
		switch {
		case err != nil:
		case !state.AllHealthy():
			err = errors.New(state.Problems())
		default:
			err = s.plane.Identity(destination).Check(state.Identity())
		}
		if err != nil {
			return fmt.Sprintf("the new etcd of shard %s has not formed: %v", destination.Name, err)
		}
	}
	return ""
}
