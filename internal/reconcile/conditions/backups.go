package conditions

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Backups is what is known of the plane's backups. Overdue is nil without a schedule, and Lagging without a recorder.
type Backups struct {
	Status           v1alpha1.BackupsStatus
	Overdue, Lagging *metav1.Condition
}

// Restore is what is known of the plane's restores.
type Restore struct {
	Status v1alpha1.RestoreStatus
	// First is true for a plane that was, or is being, created by one.
	First bool
}

// creating is true until a new plane has its data.
func (r Restore) creating() bool {
	return r.Status.Request == "" && (r.Status.Phase == v1alpha1.RequestRunning || r.Status.Phase == v1alpha1.RequestFailed)
}

func restoring(f Facts) *Problem {
	if s := f.Restore.Status; s.Phase == v1alpha1.RequestRunning {
		return problemf(v1alpha1.ReasonRestoring, "restoring from %s: %s", s.From, s.Message)
	}
	return nil
}

// restoreFailed is for a new plane. One that was to be restored in place is as it was, and so is not degraded.
func restoreFailed(f Facts) *Problem {
	if s := f.Restore.Status; f.Restore.creating() && s.Phase == v1alpha1.RequestFailed {
		return problemf(v1alpha1.ReasonRestoreFailed, "%s. The plane does not start empty, and this is tried again", s.Message)
	}
	return nil
}

func awaitingData(f Facts) *Problem {
	if !f.Restore.creating() {
		return nil
	}
	return cmp.Or(restoreFailed(f), restoring(f))
}

func quiescing(f Facts) *Problem {
	if !f.Quiesced || f.API.Left+int(f.API.Ready) == 0 {
		return nil
	}
	return &Problem{Reason: "Quiescing", Message: "the apiservers are ending, as spec.quiesced asks"}
}

func quiesced(f Facts) *Problem {
	if !f.Quiesced {
		return nil
	}
	return cmp.Or(quiescing(f), &Problem{Reason: v1alpha1.ReasonQuiesced, Message: "no apiserver runs until spec.quiesced is removed"})
}

// starting is firstStart for a plane that is meant to start.
func starting(f Facts) *Problem {
	if f.Quiesced || f.Restore.creating() {
		return nil
	}
	return firstStart(f)
}

// setBackups gives status all that concerns backups and restores.
func setBackups(status *v1alpha1.HostedControlPlaneStatus, f Facts) {
	status.Backups, status.Restore = *f.Backups.Status.DeepCopy(), f.Restore.Status
	status.Restore.Message = clip(status.Restore.Message)
	set := func(c metav1.Condition) {
		c.ObservedGeneration = status.ObservedGeneration
		meta.SetStatusCondition(&status.Conditions, c)
	}
	if f.Backups.Overdue != nil {
		set(*f.Backups.Overdue)
	} else if status.Backups.DueTime == nil {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionBackupOverdue)
	}
	if f.Backups.Lagging != nil {
		set(*f.Backups.Lagging)
	} else if f.Record != nil {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionBackupLagging)
	}
	if problem := awaitingData(f); problem != nil {
		set(metav1.Condition{Type: v1alpha1.ConditionEtcdSnapshotRestored, Status: metav1.ConditionFalse, Reason: problem.Reason, Message: clip(problem.Message)})
	} else if f.Restore.First {
		set(metav1.Condition{Type: v1alpha1.ConditionEtcdSnapshotRestored, Status: metav1.ConditionTrue, Reason: "AsExpected", Message: "it is never read again"})
	} else if f.Record != nil {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionEtcdSnapshotRestored)
	}
}
