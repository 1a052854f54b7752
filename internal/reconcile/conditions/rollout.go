package conditions

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// rolloutRules say how far a shard is from its spec. The first that objects gives the phase.
var rolloutRules = []struct {
	phase v1alpha1.RolloutPhase
	rule  func(Shard) *Problem
}{
	{v1alpha1.RolloutStalled, rolledBack},
	{v1alpha1.RolloutProgressing, unseen},
	{v1alpha1.RolloutStalled, changeBlocked},
	{v1alpha1.RolloutStalled, memberStuck},
	{v1alpha1.RolloutProgressing, founding},
	{v1alpha1.RolloutProgressing, reshaping},
	{v1alpha1.RolloutProgressing, restarting},
	{v1alpha1.RolloutProgressing, memberAway},
	{v1alpha1.RolloutHeld, held},
	{v1alpha1.RolloutComplete, undone},
}

func rolloutStatus(s Shard, f Facts) *v1alpha1.RolloutStatus {
	switch {
	case !s.managed() || f.Offline != nil:
		return nil
	case f.Refused != nil:
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutStalled, Message: clip(f.Refused.Message)}
	case f.Failed != nil:
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutProgressing, Message: clip(f.Failed.Message)}
	case f.etcdStopped():
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutHeld, Message: "the plane is hibernated"}
	case f.PausedUntil != "":
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutHeld, Message: "the plane is paused"}
	}
	for _, r := range rolloutRules {
		if problem := r.rule(s); problem != nil {
			return &v1alpha1.RolloutStatus{Phase: r.phase, Message: clip(problem.Message)}
		}
	}
	return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutComplete}
}

func rolledBack(s Shard) *Problem {
	if s.Workload.Rejected == "" {
		return nil
	}
	return problemf(reasonRolledBack, "its last good pod template is back, because on the new one %s; correct the spec to try again", s.Workload.Rejected)
}

func changeBlocked(s Shard) *Problem {
	switch {
	case s.Report.Resize.Action == resize.Refuse:
		return &Problem{Reason: ReasonChangeBlocked, Message: s.Report.Resize.Reason}
	case s.Delay.NeedsPerson && len(s.Backlog.Due) > 0:
		return &Problem{Reason: ReasonChangeBlocked, Message: s.Delay.Reason}
	}
	return nil
}

func memberStuck(s Shard) *Problem {
	if s.Report.Stuck == "" || s.Report.Stuck != s.Workload.RunningHash() {
		return nil
	}
	return &Problem{Reason: ReasonMemberUnhealthy, Message: s.Report.Problem}
}

func founding(s Shard) *Problem {
	if s.Record.Phase != record.Founding {
		return nil
	}
	return &Problem{Reason: "Founding", Message: shardDown(s).Message}
}

func unseen(s Shard) *Problem {
	if !s.Stale {
		return nil
	}
	return &Problem{Reason: "Reconciling", Message: "the latest change is being taken up"}
}

func reshaping(s Shard) *Problem {
	change := cmp.Or(s.Backlog.Change, "its members or volumes are changing")
	switch step := s.Report.Resize; {
	case step.Action == resize.Wait:
		return problemf("Reshaping", "%s; %s", change, step.Reason)
	case step.Acts():
		return problemf("Reshaping", "%s; about to %s", change, step)
	case s.Backlog.Tidying && len(s.Backlog.Due) == 0:
		return &Problem{Reason: "Reshaping", Message: "volumes that no member uses are being deleted; " + cmp.Or(s.Delay.Reason, "no action needed")}
	case s.Backlog.Expanding:
		return &Problem{Reason: "ExpandingVolumes", Message: cmp.Or(s.Objects, "its volumes are being expanded")}
	}
	return nil
}

func restarting(s Shard) *Problem {
	if len(s.Backlog.Due) == 0 {
		return nil
	}
	left := fmt.Sprintf("%d of %d members are yet to be updated", len(s.Backlog.Due), s.Record.Replicas)
	if s.Backlog.Change != "" {
		left = s.Backlog.Change + "; " + left
	}
	if s.Delay.Reason != "" {
		return problemf("RestartWaiting", "%s; the next waits, because %s", left, s.Delay.Reason)
	}
	return problemf("RestartingMembers", "%s; no action needed", left)
}

func memberAway(s Shard) *Problem {
	switch {
	case !s.Report.AllHealthy:
		return &Problem{Reason: "MemberStarting", Message: s.Report.Problem}
	case s.Status.Ready < s.Record.Replicas:
		return problemf("MemberStarting", "%d of %d members are ready", s.Status.Ready, s.Record.Replicas)
	}
	return nil
}

func held(s Shard) *Problem {
	switch {
	case len(s.Backlog.Held) > 0:
		return problemf("Held", "its update strategy leaves %s as they are", strings.Join(s.Backlog.Held, ", "))
	case s.Backlog.StorageHeld:
		return &Problem{Reason: "Held", Message: "its update strategy holds its first member, without which the type of storage cannot change"}
	}
	return nil
}

func undone(s Shard) *Problem {
	if s.Workload.Instead == "" {
		return nil
	}
	return &Problem{Reason: "Undone", Message: "it runs an earlier pod template, on request, until the spec changes its pods again"}
}

// unlessStalled keeps a change that waits for a person from counting as under way.
func unlessStalled(rule func(Shard) *Problem) func(Shard) *Problem {
	return func(s Shard) *Problem {
		if changeBlocked(s) != nil {
			return nil
		}
		return rule(s)
	}
}
