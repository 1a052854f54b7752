package move

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// PrepareLimit is how long destinations have to start. It outlasts a member's wait for a node of its own.
const PrepareLimit = 15 * time.Minute

const (
	// startLimit is how long new apiservers have to start, and routers to reach the destinations.
	startLimit = 10 * time.Minute
	// silenceLimit is how long a mover may say nothing.
	silenceLimit = 10 * time.Minute
	// A move that has failed is tried again after firstRetry, and then ever later up to lastRetry.
	firstRetry, lastRetry = time.Minute, time.Hour

	rebuilt = "the default shard was rebuilt"
)

// observation is the state of a move that the record knows no verdict on.
type observation struct {
	now  time.Time
	move *record.Move
	// withdrawn says why the move is no longer wanted, if it is not.
	withdrawn string
	// awaited is what the next phase lacks beside the mover's work.
	awaited string
	ballot  fence.State
}

// decision is the phase to be in. A move that may be committed gets to GivingUp only by a verdict,
// so abandon asks for one instead.
type decision struct {
	phase   v1alpha1.MovePhase
	failure string
	abandon bool
}

// mayCommit reports whether a mover may. Ours waits for Switching.
func mayCommit(m *record.Move) bool {
	return m.In(v1alpha1.MoveSwitching) || m.Inherited() && m.In(v1alpha1.MoveCopying)
}

// decide is pure.
func decide(s observation) decision {
	phase, verdict, progress := s.move.Phase, s.ballot.Verdict, s.ballot.Progress
	giveUp := func(format string, args ...any) decision {
		d := decision{phase: v1alpha1.MoveGivingUp, failure: strings.TrimSuffix(fmt.Sprintf(format, args...), ": ")}
		if mayCommit(s.move) {
			d.phase, d.abandon = phase, true
		}
		return d
	}
	since := func(t time.Time) time.Duration { return min(s.now.Sub(s.move.Since), s.now.Sub(t)) }
	following := phase == v1alpha1.MoveCopying && progress.Step == fence.Following
	switch {
	case verdict != nil && verdict.Committed:
		return decision{phase: v1alpha1.MoveFinishing}
	case verdict != nil:
		return decision{phase: v1alpha1.MoveGivingUp, failure: verdict.Reason}
	case s.withdrawn != "":
		return giveUp("%s", s.withdrawn)
	case s.ballot.Lost:
		return giveUp(rebuilt)
	case since(progress.At) > silenceLimit:
		return giveUp("the mover said nothing for %s: %s", silenceLimit, progress.Problem)

	case phase == v1alpha1.MovePreparing && s.awaited == "":
		return decision{phase: v1alpha1.MoveCopying}
	case phase == v1alpha1.MovePreparing && progress.Step == fence.Founding && since(progress.Since) > PrepareLimit:
		return giveUp("after %s, %s", PrepareLimit, s.awaited)
	case following && s.awaited == "":
		return decision{phase: v1alpha1.MoveSwitching}
	case following && since(progress.Since) > startLimit:
		return giveUp("after %s, %s", startLimit, s.awaited)
	}
	return decision{phase: phase}
}

// retryAt is when a spec whose move has failed gets another, or zero if none has.
func retryAt(past record.Moves, specGeneration int64) time.Time {
	if past.Failures == 0 || past.SpecGeneration != specGeneration {
		return time.Time{}
	}
	return past.Last.EndTime.Add(min(firstRetry<<(2*min(past.Failures-1, 4)), lastRetry))
}

// end closes a move of which nothing is left. retired names the credentials that have been deleted.
func end(rec *record.Record, retired []string, now time.Time) {
	m := rec.Move
	if m.Restore {
		endRestore(rec)
	} else {
		remember(rec, now)
	}
	rec.Workloads = slices.DeleteFunc(rec.Workloads, func(w record.Workload) bool {
		return slices.ContainsFunc(m.Standby, func(s record.Shard) bool { return s.Built().Names().Workload == w.Name })
	})
	rec.Trust.Rotations = slices.DeleteFunc(slices.Clone(rec.Trust.Rotations), func(r record.Rotation) bool { return slices.Contains(retired, r.Authority) })
	rec.Move = nil
}

func remember(rec *record.Record, now time.Time) {
	m, last := rec.Move, UnderWay(rec, Report{})
	last.Phase, last.Message, last.EndTime = v1alpha1.MoveSucceeded, "", new(metav1.NewTime(now).Rfc3339Copy())
	if m.Committed || m.SpecGeneration != rec.Moves.SpecGeneration {
		rec.Moves.Failures = 0
	}
	if !m.Committed {
		last.Phase, last.Message = v1alpha1.MoveGivenUp, m.Failure
		rec.Moves.Failures++
	}
	rec.Moves.Last, rec.Moves.SpecGeneration = last, m.SpecGeneration
}
