package conditions

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/shard"
)

// Corrected returns a plane's conditions as they must be if its shards are as a command has just found them.
// The status may be seconds old, or older if nothing reconciles the plane, and must not contradict what is shown with it.
func Corrected(published []metav1.Condition, shards []status.Shard) []metav1.Condition {
	all := slices.Clone(published)
	if !meta.IsStatusConditionTrue(all, v1alpha1.ConditionAvailable) {
		return all
	}
	var generation int64
	set := func(kind string, value metav1.ConditionStatus, p Problem) {
		if old := meta.FindStatusCondition(all, kind); old != nil && old.Status != value {
			generation = old.ObservedGeneration
			meta.SetStatusCondition(&all, metav1.Condition{
				Type: kind, Status: value, Reason: p.Reason, Message: messageOf(kind, p), ObservedGeneration: generation,
			})
		}
	}
	changing := meta.IsStatusConditionTrue(all, v1alpha1.ConditionProgressing)
	for _, s := range shards {
		message := "shard " + s.Name + ": " + s.Problem
		if !s.Available {
			set(v1alpha1.ConditionEtcdAvailable, metav1.ConditionFalse, Problem{ReasonNoQuorum, message})
			set(v1alpha1.ConditionDegraded, metav1.ConditionTrue, Problem{ReasonShardUnavailable, message + "; its kinds are not served"})
		}
		if !s.Available && s.Name == shard.Default {
			set(v1alpha1.ConditionAvailable, metav1.ConditionFalse, Problem{ReasonNoQuorum, message})
		}
	}
	for _, s := range shards {
		if !changing && slices.ContainsFunc(s.Members, func(m status.Member) bool { return !m.Healthy }) {
			set(v1alpha1.ConditionDegraded, metav1.ConditionTrue, Problem{ReasonMemberUnhealthy, "shard " + s.Name + ": " + s.Problem})
		}
	}
	if generation == 0 {
		return all
	}
	corrected := v1alpha1.HostedControlPlaneStatus{Conditions: all}
	summarize(&corrected, generation)
	return corrected.Conditions
}
