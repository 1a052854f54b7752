package heal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// This file has the rules for a shard without a quorum whose volumes are out of reach. Any of them
// may hold the newest data, and come back with it.

// unreachable are the stranded members, unless a restart would empty them anyway.
func (s Observation) unreachable() members {
	if s.inMemory() {
		return nil
	}
	return s.members().where(Member.stranded)
}

// survivors are the members within reach that are not known to lack data.
func (s Observation) survivors() members {
	return s.members().where(func(m Member) bool { return !m.stranded() && (!m.waiting() || m.Disk.HasData) })
}

// goneAt is when the unreachable members count as gone for good, if the wait begins no sooner than since.
func (s Observation) goneAt(since ...time.Time) time.Time {
	for _, m := range s.unreachable() {
		since = append(since, m.StrandedSince)
	}
	return slices.MaxFunc(since, time.Time.Compare).Add(s.Policy.ReplaceAfter)
}

// needsUnreachable reports whether a rebuild from that source must wait for a volume.
func (s Observation) needsUnreachable(from string, goneAt time.Time) bool {
	away := s.unreachable()
	if from == v1alpha1.RecoverFromNewest {
		return len(away) > 0 && (len(s.survivors()) == 0 || s.Now.Before(goneAt))
	}
	return len(away.named(from)) > 0
}

// outOfReach says what is seen and what cures it. Without a survivor it suggests nothing else.
func (s Observation) outOfReach() Finding {
	lost := s.members().where(func(m Member) bool { return s.loss(m) != "" })
	finding := findingf(QuorumLost, "%s; a volume that may hold the newest data is out of reach, so no data has been changed; "+
		"bring its node or the volume back, and the shard serves again by itself", lost.describe(s.loss))
	if len(s.survivors()) == 0 {
		return finding
	}
	best := mostAdvanced(s.survivors())
	finding.Message += fmt.Sprintf("; the survivor is %s, %s; only if the others are gone for good, "+
		"%s rebuilds the shard from it, and loses any write that only they had",
		best.Name, atRevision(best.revision()), s.recover("--from", best.Name))
	return finding
}

func mostAdvanced(all members) Member {
	return slices.MaxFunc(all, func(a, b Member) int { return cmp.Compare(a.revision(), b.revision()) })
}

// refusal answers a request that needs an unreachable volume.
func (s Observation) refusal() string {
	if len(s.survivors()) > 0 {
		return s.outOfReach().Message
	}
	return s.outOfReach().Message + "; only if it is gone for good, restore a backup, or give up the shard's data with " +
		s.recover("--from", v1alpha1.RecoverEmpty)
}

// awaitUnreachable returns nil when a halted shard can be rebuilt from what is within reach.
func (s Observation) awaitUnreachable() *Step {
	rebuild, away := s.Built.Rebuild, s.unreachable()
	// Whoever began the rebuild has seen the survivor. Otherwise it may be only the first to return.
	goneAt := s.goneAt(s.SurvivorSince)
	if rebuild.Accepted() {
		goneAt = s.goneAt(time.Time{})
	}
	noFounder := len(away) == len(s.State)
	switch {
	case len(away) == 0:
		return nil
	case noFounder && len(away.named(rebuild.Discard)) > 0:
		return act(Discard, away.named(rebuild.Discard)[0],
			findingf(Rebuilding, "%s gets a new volume, on which the shard starts empty", rebuild.Discard))
	case rebuild.Cause == record.Interrupted && !s.Policy.RebuildAlone:
		return say(s.outOfReach())
	case !noFounder && !s.needsUnreachable(rebuild.From, goneAt):
		return nil
	case rebuild.Cause == record.Restored && rebuild.From == v1alpha1.RecoverFromNewest && len(s.survivors()) > 0:
		return say(findingf(Rebuilding, "%s; it is rebuilt without that volume at %s unless it comes back",
			away.describe(s.loss), goneAt.UTC().Format(time.RFC3339)))
	}
	return s.interrupt()
}

// interrupt withdraws a rebuild that needs an unreachable volume. Left standing, it would go on with
// whichever member returned first.
func (s Observation) interrupt() *Step {
	rebuild, away := s.Built.Rebuild, s.unreachable()
	// The halt is lifted only if no member can have founded a history, beside which the former must not start.
	lostBefore := away.where(func(m Member) bool { return m.StrandedSince.Before(rebuild.Since) })
	neverOrdered := len(lostBefore) == len(s.State) || len(s.State) == 1 && s.Built.Controllers == ""
	if rebuild.Accepted() && neverOrdered {
		return s.cancel(s.refusal())
	}
	// Of members that differ, only the one that was named is trusted.
	if rebuild.Corrupt && len(s.State) > 1 {
		return say(s.outOfReach())
	}
	step := s.amend(s.outOfReach(), Finding{}, func(built *record.Shard) {
		if rebuild.Cause != record.Restored {
			built.Rebuild.Cause = record.Interrupted
		}
		built.Rebuild.From, built.Rebuild.Discard = v1alpha1.RecoverFromNewest, ""
		if built.Recover.Phase == v1alpha1.RequestRunning {
			built.Recover.Phase, built.Recover.Message = v1alpha1.RequestFailed, s.refusal()
		}
	})
	if step.Record.Equal(s.Built) {
		return say(step.Finding)
	}
	return step
}
