package reconcile

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// lateFounderWait is how long a quorum waits for its last founder. One that comes later has to
// join as a learner, which is as safe but slower.
const lateFounderWait = time.Minute

// learnIncarnation ends a shard's founding, and notes a history that a member in memory has begun by itself. It is pure.
func learnIncarnation(s *record.Shard, report observed.Shard, now time.Time) []Notice {
	seen := report.Incarnation
	switch {
	case !s.Built().Managed() || !report.Available:
	case s.Phase == record.Founding:
		// An observation of an earlier history must not end the founding of this one.
		ours := seen.StartRevision >= s.Incarnation.StartRevision
		if ours && (report.AllHealthy || now.Sub(s.Incarnation.Since) > lateFounderWait) {
			s.Phase, s.Incarnation = record.Formed, seen
			return []Notice{{corev1.EventTypeNormal, "ShardFormed", "shard " + s.Name + " has formed"}}
		}
	case s.Phase == record.Formed && seen.StartRevision > s.Incarnation.StartRevision:
		s.Reincarnate(seen)
		message := fmt.Sprintf("shard %s is kept in memory and its member was replaced, so its %v are gone; watchers list again", s.Name, s.Kinds)
		return []Notice{{corev1.EventTypeWarning, "ShardStartedEmpty", message}}
	}
	return nil
}

// foundersChange reports whether what the founders have is about to go, so that they must get no client yet. One
// on storage that the spec has since changed is replaced, and a single one may answer while it is being stopped.
func foundersChange(s record.Shard, b observed.Backlog) bool {
	return s.Phase == record.Founding && (b.Misplaced && len(b.Held) == 0 || b.InTransit && s.Replicas == 1)
}
