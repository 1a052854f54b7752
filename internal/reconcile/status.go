package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
)

// Publish works out the status of a pass that has ended with failure, which may be nil. If that status is new,
// it puts it into HCP, calls write, and tells what has changed.
func (p *Pass) Publish(ctx context.Context, failure error, write func() error) error {
	if failure != nil {
		p.Facts.Failed = &conditions.Problem{Reason: conditions.ReasonReconcileError, Message: failure.Error()}
		if _, lost := errors.AsType[*credentials.LostError](failure); lost {
			p.Facts.Failed.Reason = conditions.ReasonKeyMaterialLost
		}
	}
	before := p.HCP.Status
	if p.Unseen && before.ObservedGeneration != 0 && p.Facts.Failed == nil {
		return nil // the job's first result wakes the next pass
	}
	p.HCP.Status = conditions.Status(p.HCP, p.Facts)
	if equality.Semantic.DeepEqual(before, p.HCP.Status) {
		return nil
	}
	if err := write(); err != nil {
		return err
	}
	p.announceMove(before.Move)
	p.announceRestore(before.Restore)
	p.announceConditions(ctx, before.Conditions)
	return nil
}

// logged are the conditions that tell of an outage, and of its end.
var logged = []string{v1alpha1.ConditionAvailable, v1alpha1.ConditionEtcdAvailable, v1alpha1.ConditionDegraded}

func (p *Pass) announceConditions(ctx context.Context, before []metav1.Condition) {
	for _, c := range p.HCP.Status.Conditions {
		old := meta.FindStatusCondition(before, c.Type)
		switch {
		case old != nil && old.Status == c.Status && old.Reason == c.Reason:
		case conditions.Alarming(c):
			p.runtime.Event(corev1.EventTypeWarning, c.Reason, c.Message)
		case c.Type == v1alpha1.ConditionAvailable && c.Status == metav1.ConditionTrue:
			p.runtime.Event(corev1.EventTypeNormal, c.Type, c.Message)
		case old != nil && old.Status != c.Status && slices.Contains(logged, c.Type):
			logr.FromContextOrDiscard(ctx).Info(c.Message, "condition", c.Type, "status", string(c.Status), "reason", c.Reason)
		}
	}
}

// announceMove records an Event for each phase that the status has just entered.
func (p *Pass) announceMove(before *v1alpha1.MoveStatus) {
	m := p.HCP.Status.Move
	if m == nil || before != nil && before.Phase == m.Phase || m.Phase == v1alpha1.MoveBlocked { // Degraded has that one
		return
	}
	kind := corev1.EventTypeNormal
	if m.Phase == v1alpha1.MoveGivingUp || m.Phase == v1alpha1.MoveGivenUp {
		kind = corev1.EventTypeWarning
	}
	p.runtime.Event(kind, "Move"+string(m.Phase), status.DescribeMove(m))
}

// announceRestore records an Event when a restore has begun or ended.
func (p *Pass) announceRestore(before v1alpha1.RestoreStatus) {
	switch now := p.HCP.Status.Restore; {
	case now.Phase == before.Phase && now.Request == before.Request:
	case now.Phase == v1alpha1.RequestRunning:
		p.runtime.Event(corev1.EventTypeNormal, v1alpha1.ReasonRestoring, "restoring from "+now.From)
	case now.Phase == v1alpha1.RequestSucceeded:
		p.runtime.Event(corev1.EventTypeNormal, "Restored", now.Message)
	case now.Phase == v1alpha1.RequestFailed && now.Request != "": // Degraded has a new plane's
		p.runtime.Event(corev1.EventTypeWarning, v1alpha1.ReasonRestoreFailed, now.Message)
	}
}
