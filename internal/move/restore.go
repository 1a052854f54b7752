package move

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// seedLimit is how long the members of a restore have to get its data and form.
const seedLimit = time.Hour

// dismissLimit is how long the controllers wait for the old apiservers to end. One that outlasts it is
// on a lost node, and has long been out of the Service.
const dismissLimit = 30 * time.Second

// restore takes a restore in place a step further. It has a move's phases but for the copy, and asks
// nothing of the old shards, which may be lost. The commit is a write of the record.
func (s *pass) restore(ctx context.Context, withdrawn string) (err error) {
	rec := s.plane.Record
	m, withdrawn := rec.Move, cmp.Or(withdrawn, rec.Restore.Withdrawn)
	switch {
	case m.In(v1alpha1.MoveRetiring):
		return s.retire(ctx)
	case !m.Undecided():
		s.Waiting, err = s.endServers(ctx)
	case withdrawn != "":
	case m.In(v1alpha1.MovePreparing):
		s.Waiting = s.unformed(ctx)
	default:
		s.Waiting, err = s.awaitSwitch(ctx)
	}
	d := decideRestore(m, withdrawn, s.Waiting, s.now)
	if err != nil || d.phase == m.Phase {
		return err
	}
	return s.Update(ctx, func(rec *record.Record) {
		if d.phase == v1alpha1.MoveFinishing {
			rec.Restores.Layout = m.Other.Number
		}
		enter(rec, d, s.now)
	})
}

// awaitSwitch says what must yet happen before the commit. The controllers are stopped last, so that a
// restore that fails has not touched them.
func (s *pass) awaitSwitch(ctx context.Context) (awaited string, err error) {
	m := s.plane.Record.Move
	awaited, err = s.Unready(ctx, m.ServerSet())
	if err != nil || awaited != "" || m.Controllers == record.ControllersStopped {
		return awaited, err
	}
	if m.Controllers == "" {
		err = s.Update(ctx, func(rec *record.Record) { rec.Move.Controllers.Stop() })
	}
	return "kube-controller-manager and kube-scheduler have yet to end", err
}

// dismissServers ends the apiservers of the layout that does not serve, and then lets the controllers
// start. It names one that is left.
func (s *pass) dismissServers(ctx context.Context) (left string, err error) {
	m := s.plane.Record.Move
	left, err = s.StopServers(ctx)
	mayServe := left != "" && m.Committed && s.now.Sub(m.Since) < dismissLimit
	if err != nil || mayServe || m.Controllers == "" {
		return left, err
	}
	return left, s.Update(ctx, func(rec *record.Record) { rec.Move.Controllers = "" })
}

// endServers says what must yet happen before the generations that are aside may be deleted.
func (s *pass) endServers(ctx context.Context) (awaited string, _ error) {
	rec := s.plane.Record
	if left, err := s.dismissServers(ctx); err != nil || left != "" {
		return left + " has yet to end", err
	}
	if !rec.Move.Committed {
		return "", nil
	}
	return s.Unready(ctx, rec.ServerSet())
}

// decideRestore is pure. awaited is what the phase still lacks.
func decideRestore(m *record.Move, withdrawn, awaited string, now time.Time) decision {
	next, undone, limit := v1alpha1.MoveSwitching, v1alpha1.MoveRetiring, seedLimit
	if m.In(v1alpha1.MoveSwitching) {
		next, undone, limit = v1alpha1.MoveFinishing, v1alpha1.MoveGivingUp, startLimit
	}
	switch {
	case !m.Undecided() && awaited == "":
		return decision{phase: v1alpha1.MoveRetiring, failure: m.Failure}
	case !m.Undecided():
	case withdrawn != "":
		return decision{phase: undone, failure: withdrawn}
	case awaited == "":
		return decision{phase: next}
	case now.Sub(m.Since) > limit:
		return decision{phase: undone, failure: fmt.Sprintf("after %s, %s", limit, awaited)}
	}
	return decision{phase: m.Phase}
}

// endRestore answers for a restore in place of which nothing is left to delete.
func endRestore(rec *record.Record) {
	if m := rec.Move; m.Committed {
		rec.EndRestore(v1alpha1.RequestSucceeded, "the plane's data was replaced with "+rec.Restore.Origin.Summary)
	} else {
		rec.EndRestore(v1alpha1.RequestFailed, m.Failure+"; the plane is as it was")
	}
}
