package controller

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/reconcile/waves"
)

// standingOf goes by the status, which keeps what was known through a pass that fails.
func standingOf(hcp *v1alpha1.HostedControlPlane, unbuilt bool) waves.Standing {
	s, conditions := waves.Standing{Wave: waves.Of(hcp.Labels[v1alpha1.WaveLabel])}, hcp.Status.Conditions
	outdated, progressing := meta.FindStatusCondition(conditions, v1alpha1.ConditionOutdated), meta.FindStatusCondition(conditions, v1alpha1.ConditionProgressing)
	switch {
	case unbuilt && (outdated == nil || outdated.Reason != v1alpha1.ReasonRolling):
		s.State = waves.Unbuilt
	case outdated == nil, hcp.DeletionTimestamp != nil, progressing != nil && progressing.Reason == v1alpha1.ReasonPaused:
		s.State = waves.Exempt
	case outdated.Reason == v1alpha1.ReasonRolling && meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionDegraded):
		s.State = waves.Failing
	case outdated.Reason == v1alpha1.ReasonRolling:
		s.State = waves.Rolling
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady):
		s.State = waves.Waiting
	default:
		s.State = waves.Unsettled
	}
	return s
}
