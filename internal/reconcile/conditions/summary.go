package conditions

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/heal"
)

// The reasons that the summary reads back from other conditions.
const (
	reasonDeleting   = "Deleting"
	reasonRolledBack = "RolledBack"
)

// lasting are the reasons of Degraded that the operator has no cure for.
var lasting = []string{
	ReasonRecordLost, ReasonKeyMaterialLost, ReasonAwaitingRestore, ReasonWrongData, reasonRolledBack, ReasonChangeBlocked, v1alpha1.ReasonMoveBlocked,
	credentials.ReasonExpired, credentials.ReasonUnusable,
	string(heal.QuorumLost), string(heal.DataLost), string(heal.DataCorrupt), string(heal.DiskFull), string(heal.QuotaExceeded),
}

var summaryTypes = []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled}

// summarize sets Ready, Reconciling and Stalled from the other conditions alone.
func summarize(status *v1alpha1.HostedControlPlaneStatus, generation int64) {
	holds, cause := summary(status.Conditions)
	SetSummary(&status.Conditions, holds, cause, generation)
}

// SetSummary makes one of Ready, Reconciling and Stalled true, for the reason and with the message of cause.
func SetSummary(conditions *[]metav1.Condition, holds string, cause metav1.Condition, generation int64) {
	for _, kind := range summaryTypes {
		c := metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: cause.Reason, Message: cause.Message, ObservedGeneration: generation}
		switch kind {
		case holds:
			meta.SetStatusCondition(conditions, c)
		case v1alpha1.ConditionReady:
			c.Status = metav1.ConditionFalse
			meta.SetStatusCondition(conditions, c)
		default:
			meta.RemoveStatusCondition(conditions, kind)
		}
	}
}

// summary returns the one of summaryTypes that is true, and the condition that explains it.
// Flux waits on Reconciling, so a plane that nothing will change is never that.
func summary(conditions []metav1.Condition) (holds string, cause metav1.Condition) {
	find := func(kind string) metav1.Condition {
		if c := meta.FindStatusCondition(conditions, kind); c != nil {
			return *c
		}
		return metav1.Condition{}
	}
	available, progressing, degraded := find(v1alpha1.ConditionAvailable), find(v1alpha1.ConditionProgressing), find(v1alpha1.ConditionDegraded)
	valid, exposed := find(v1alpha1.ConditionValidConfiguration), find(v1alpha1.ConditionExposed)
	failing := degraded.Status == metav1.ConditionTrue
	paused, hibernated := progressing.Reason == v1alpha1.ReasonPaused, available.Reason == v1alpha1.ReasonHibernated

	switch {
	case progressing.Reason == reasonDeleting:
		return v1alpha1.ConditionReconciling, progressing
	case failing && degraded.Reason == ReasonReconcileError: // it is tried again, and the others may be old
		return v1alpha1.ConditionReconciling, degraded
	case failing && slices.Contains(lasting, degraded.Reason):
		return v1alpha1.ConditionStalled, degraded
	case valid.Status == metav1.ConditionFalse && valid.Reason != v1alpha1.ReasonUnsupportedField:
		return v1alpha1.ConditionStalled, valid
	case failing && (paused || hibernated):
		return v1alpha1.ConditionStalled, degraded
	case failing:
		return v1alpha1.ConditionReconciling, degraded
	case paused:
		return v1alpha1.ConditionReady, progressing
	case progressing.Reason == ReasonAwaitingConfirmation:
		return v1alpha1.ConditionStalled, progressing
	case progressing.Status == metav1.ConditionTrue:
		return v1alpha1.ConditionReconciling, progressing
	case hibernated || available.Reason == v1alpha1.ReasonQuiesced:
		return v1alpha1.ConditionReady, available
	case available.Status != metav1.ConditionTrue:
		return v1alpha1.ConditionReconciling, available
	case exposed.Status == metav1.ConditionFalse:
		return v1alpha1.ConditionReconciling, exposed
	}
	return v1alpha1.ConditionReady, available
}
