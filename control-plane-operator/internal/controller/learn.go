package controller

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/control-plane-operator/internal/tend"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// lateFounderWait is how long a quorum waits for its last founder. One that comes later has to
// join as a learner, which is as safe but slower.
const lateFounderWait = time.Minute

// notice is an Event that is due once the record is saved.
type notice struct{ kind, reason, message string }

// learn updates the record from a look at one shard. It is pure.
func learn(rec *record.Record, name string, report tend.ShardReport, now time.Time) (notices []notice) {
	s := rec.Shard(name)
	if !s.Built().Managed() {
		return nil
	}
	tell := func(kind, reason, message string) {
		notices = append(notices, notice{kind, reason, fmt.Sprintf("shard %s %s", name, message)})
	}
	switch seen := report.Incarnation; {
	case !report.Available:
	case s.Phase == record.Founding:
		// A look at an earlier history must not end the founding of this one.
		if seen.StartRevision >= s.Incarnation.StartRevision && (report.AllHealthy || now.Sub(s.Incarnation.Since) > lateFounderWait) {
			s.Phase, s.Incarnation = record.Formed, seen
			tell(corev1.EventTypeNormal, "ShardFormed", "has formed")
		}
	case s.Phase == record.Formed && seen.StartRevision > s.Incarnation.StartRevision:
		s.Reincarnate(seen)
		tell(corev1.EventTypeWarning, "ShardStartedEmpty", fmt.Sprintf("is kept in memory and its pod was replaced, so its %v are gone; watchers list again", s.Kinds))
	}

	w := rec.Workload(s.Built().Names().Workload)
	switch {
	case report.Good != "":
		w.LastGoodHash = report.Good
	case report.Stuck == w.RunningHash() && w.LastGoodHash != "" && w.LastGoodHash != w.RunningHash():
		w.Instead, w.Rejected = w.LastGoodHash, cmp.Or(report.Problem, "a member's pod did not turn ready")
	default:
		return notices
	}
	rec.SetWorkload(w)
	return notices
}
