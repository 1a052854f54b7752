package local

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/support/component"
)

// pending is why the plane does not serve its spec yet.
type pending struct {
	step, detail string
	done, total  int64
}

// refusedError means that the plane does not take its spec, and would take the former one.
type refusedError struct{ error }

// pendingIn reads a report for a command that waits. It returns an error for all that waiting will not cure.
func pendingIn(report layout.Report) (pending, error) {
	s := report.Status
	if r := s.Restore; r.Phase == v1alpha1.RequestRunning && r.Request != "" {
		return pending{step: status.RestoreStep(r), detail: r.Message}, nil // it may cure the failures below
	}
	if err := failureIn(report); err != nil {
		return pending{}, err
	}
	held := slices.ContainsFunc(s.Shards, func(s v1alpha1.ShardStatus) bool { return s.Rollout != nil && s.Rollout.Phase == v1alpha1.RolloutHeld })
	progressing := conditionIn(s, v1alpha1.ConditionProgressing)
	switch {
	case progressing.Status != metav1.ConditionTrue || report.AwaitsTenant:
	case progressing.Reason == conditions.ReasonAwaitingConfirmation || progressing.Reason == conditions.ReasonRotating && held:
		// A person must act, and what comes after it in the list of conditions may still be under way.
		return pendingPart(s), nil
	case status.Moving(s.Move) && s.Move.Phase != v1alpha1.MoveWaiting:
		done, total := status.MoveProgress(s.Move)
		return pending{step: status.MoveStep(s.Move), detail: status.DescribeMove(s.Move), done: done, total: total}, nil
	default:
		return pending{step: stepOf(s, progressing), detail: progressing.Message}, nil
	}
	if c := conditionIn(s, v1alpha1.ConditionAvailable); c.Status != metav1.ConditionTrue && c.Reason != v1alpha1.ReasonQuiesced {
		return pending{step: recovering, detail: c.Message}, nil
	}
	return pendingPart(s), nil
}

const recovering = "Waiting for the plane to recover"

func conditionIn(s v1alpha1.HostedControlPlaneStatus, kind string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(s.Conditions, kind), metav1.Condition{})
}

func failureIn(report layout.Report) error {
	s := report.Status
	for _, c := range s.Components {
		if component.Reason(c.Reason) == component.ProgressDeadlineExceeded {
			return refusedError{errors.New(c.Message)}
		}
	}
	if report.Failure != "" {
		return errors.New(report.Failure)
	}
	for _, shard := range s.Shards {
		if h := shard.Healing; h != nil && (heal.Finding{Reason: heal.Reason(h.Reason)}).NeedsIntervention() {
			return errors.New(runbook.Link(h.Reason, "shard "+shard.Name+": "+h.Message))
		}
		if r := shard.Rollout; r != nil && r.Phase == v1alpha1.RolloutStalled {
			return refusedError{errors.New("shard " + shard.Name + ": " + r.Message)}
		}
	}
	if s.Move != nil && s.Move.Phase == v1alpha1.MoveBlocked {
		return refusedError{errors.New(status.DescribeMove(s.Move))}
	}
	if c := conditionIn(s, v1alpha1.ConditionDegraded); c.Reason == conditions.ReasonNotLeading || c.Reason == conditions.ReasonWrongData {
		return errors.New(c.Message)
	}
	return nil
}

// pendingPart returns the first shard or program that does not serve. A shard that is truly full serves, if only reads.
func pendingPart(s v1alpha1.HostedControlPlaneStatus) pending {
	quiesced := conditionIn(s, v1alpha1.ConditionAvailable).Reason == v1alpha1.ReasonQuiesced
	for _, shard := range s.Shards {
		switch r := shard.Rollout; {
		case r != nil && r.Phase == v1alpha1.RolloutProgressing:
			return pending{step: recovering, detail: "shard " + shard.Name + ": " + r.Message}
		case !shard.Available && (r != nil || !quiesced): // only an apiserver speaks for an unmanaged one
			return pending{step: recovering, detail: "shard " + shard.Name + ": " + shard.Message}
		}
	}
	return pendingProgram(s)
}

func pendingProgram(s v1alpha1.HostedControlPlaneStatus) pending {
	for _, c := range s.Components {
		switch {
		case c.Settled || !slices.Contains(layout.Programs, c.Name):
		case c.Name == kubebin.APIServer:
			return pending{step: "Starting " + c.Name, detail: c.Message}
		default:
			return pending{step: startingControllers, detail: c.Message}
		}
	}
	return pending{}
}

const startingControllers = "Starting " + kubebin.ControllerManager + " and " + kubebin.Scheduler

// steps are by the reason of Progressing. With any other reason, the last step goes on.
var steps = map[string]string{
	"Founding":                   "Starting etcd",
	"MemberStarting":             "Starting etcd",
	"RestartingMembers":          "Restarting etcd",
	"RestartWaiting":             "Restarting etcd",
	"RotatingEncryptionKey":      "Rewriting Secrets",
	conditions.ReasonRotating:    "Rotating CAs",
	string(heal.ReplacingMember): "Healing etcd",
	string(heal.Rebuilding):      "Healing etcd",
	string(heal.ReclaimingSpace): "Healing etcd",
}

func stepOf(s v1alpha1.HostedControlPlaneStatus, progressing metav1.Condition) string {
	switch progressing.Reason {
	case v1alpha1.ReasonRestoring:
		return status.RestoreStep(s.Restore)
	case v1alpha1.ReasonUpgrading:
		return "Upgrading to " + s.Upgrade.To
	case v1alpha1.ReasonMoving:
		return status.MoveStep(s.Move)
	case "RollingOut", "Starting":
		return pendingProgram(s).step
	case "Reshaping":
		var changes []string
		for _, shard := range s.Shards {
			if r := shard.Rollout; r != nil && r.Phase == v1alpha1.RolloutProgressing {
				change, _, _ := strings.Cut(r.Message, "; ")
				changes = append(changes, "shard "+shard.Name+": "+change)
			}
		}
		return "Changing " + strings.Join(changes, "; ")
	}
	return steps[progressing.Reason]
}
