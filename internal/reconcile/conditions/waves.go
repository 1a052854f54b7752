package conditions

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/waves"
)

// waits name no other plane: its owner may be another, and every turn would rewrite every status.
var waits = map[waves.Answer]Problem{
	waves.Unknown:     {v1alpha1.ReasonAwaitingWave, "the operator has new pod templates, and is looking at its other planes"},
	waves.AwaitWave:   {v1alpha1.ReasonAwaitingWave, "the operator has new pod templates, which an earlier wave takes first"},
	waves.AwaitTurn:   {v1alpha1.ReasonAwaitingTurn, "the operator has new pod templates, which other planes of this wave take first"},
	waves.AwaitHealth: {v1alpha1.ReasonAwaitingHealth, "the operator has new pod templates, which the plane takes once it is ready; later waves wait for it unless it is paused"},
	waves.Halted:      {v1alpha1.ReasonRolloutHalted, "the operator has new pod templates, but a plane that took them is degraded; `shardplane list` shows it"},
}

// setOutdated says where the plane is in a rollout of the fleet, if it is in one.
func setOutdated(next *v1alpha1.HostedControlPlaneStatus, f Facts) {
	state, before := waits[f.Wave], meta.FindStatusCondition(next.Conditions, v1alpha1.ConditionOutdated)
	switch {
	case f.Record != nil && !f.Record.TurnBegan.IsZero():
		state = Problem{v1alpha1.ReasonRolling, "the plane takes the operator's new pod templates, and is watched for a while"}
	case f.Wave == waves.AwaitHealth:
	case f.Record == nil || !slices.ContainsFunc(f.Record.Workloads, func(w record.Workload) bool { return w.Pending != "" }):
		meta.RemoveStatusCondition(&next.Conditions, v1alpha1.ConditionOutdated)
		return
	case f.PausedUntil != "":
		state = Problem{v1alpha1.ReasonPaused, "the operator has new pod templates, which other planes take while this one is paused"}
	case f.Wave == waves.Unknown && before != nil && before.Reason != v1alpha1.ReasonRolling && before.Reason != v1alpha1.ReasonPaused:
		state = Problem{before.Reason, before.Message} // so that a restart writes nothing
	}
	meta.SetStatusCondition(&next.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionOutdated, Status: metav1.ConditionTrue, Reason: state.Reason, Message: state.Message, ObservedGeneration: next.ObservedGeneration,
	})
}
