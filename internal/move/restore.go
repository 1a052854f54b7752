package move

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/record"
)

// seedLimit is how long the members of a restore have to get its data and form.
const seedLimit = time.Hour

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
		s.Waiting, err = s.Unready(ctx, m.Other.Number)
	}
	d := decideRestore(m, withdrawn, s.Waiting, s.now)
	if err != nil || d.phase == m.Phase {
		return err
	}
	return s.Amend(ctx, func(rec *record.Record) {
		if d.phase == v1alpha1.MoveFinishing {
			rec.Restores.Layout = m.Other.Number
		}
		enter(rec, d, s.now)
	})
}

// endServers says what must yet happen before the generations that are aside may be deleted.
func (s *pass) endServers(ctx context.Context) (awaited string, _ error) {
	rec := s.plane.Record
	if left, err := s.StopServers(ctx, rec.Move.Other.Number); err != nil || left != "" {
		return left + " has yet to end", err
	}
	if !rec.Move.Committed {
		return "", nil
	}
	return s.Unready(ctx, rec.Layout)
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
