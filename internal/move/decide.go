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
	// startLimit is how long new apiservers have to start.
	startLimit = 10 * time.Minute
	// silenceLimit is how long a mover may say nothing during the copy.
	silenceLimit = 10 * time.Minute
	// switchTime is how long the mover has the switch to itself. It is the quicker of the two.
	switchTime = 10 * time.Second
	// A move that has failed is tried again after firstRetry, and then ever later up to lastRetry.
	firstRetry, lastRetry = time.Minute, time.Hour
)

// observation is the state of a move that the record knows no verdict on.
type observation struct {
	now  time.Time
	move *record.Move
	// withdrawn says why the move is no longer wanted, if it is not.
	withdrawn string
	// unformed says which destinations lack a healthy member. ballot is read only once none did.
	unformed string
	ballot   fence.State
}

// decision is the phase to be in. A move that may have a mover gets to GivingUp only by a verdict,
// so abandon asks for one instead.
type decision struct {
	phase   v1alpha1.MovePhase
	failure string
	abandon bool
}

// decide is pure.
func decide(s observation) decision {
	phase, verdict, age := s.move.Phase, s.ballot.Verdict, s.now.Sub(s.move.Since)
	abandon := func(format string, args ...any) decision {
		return decision{phase: phase, failure: strings.TrimSuffix(fmt.Sprintf(format, args...), ": "), abandon: true}
	}
	switch {
	case phase == v1alpha1.MovePreparing && s.withdrawn != "":
		return decision{phase: v1alpha1.MoveRetiring, failure: s.withdrawn}
	case phase == v1alpha1.MovePreparing && s.unformed == "":
		return decision{phase: v1alpha1.MoveCopying}
	case phase == v1alpha1.MovePreparing && age > PrepareLimit:
		return decision{phase: v1alpha1.MoveRetiring, failure: fmt.Sprintf("after %s, %s", PrepareLimit, s.unformed)}
	case phase == v1alpha1.MovePreparing:

	case verdict != nil && !verdict.Committed:
		return decision{phase: v1alpha1.MoveGivingUp, failure: verdict.Reason}
	case verdict != nil && (s.ballot.Progress.Pause > 0 || s.now.Sub(verdict.FencedAt).Abs() > switchTime):
		return decision{phase: v1alpha1.MoveFinishing}
	case verdict != nil:

	case s.withdrawn != "":
		return abandon("%s", s.withdrawn)
	case phase == v1alpha1.MoveCopying && s.ballot.Current:
		return decision{phase: v1alpha1.MoveSwitching}
	case phase == v1alpha1.MoveCopying && min(age, s.now.Sub(s.ballot.Progress.At)) > silenceLimit:
		return abandon("the mover said nothing for %s: %s", silenceLimit, s.ballot.Progress.Problem)
	case phase == v1alpha1.MoveSwitching && !s.ballot.Current:
		return abandon(fence.Stale)
	case phase == v1alpha1.MoveSwitching && age > startLimit:
		return abandon("the new apiservers did not take over within %s: %s", startLimit, s.ballot.Progress.Problem)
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
