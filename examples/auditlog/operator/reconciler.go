package operator

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardplane/shardplane/examples/auditlog/api"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful/migration"
)

type reconciler struct {
	engine *component.Engine[*api.AuditLog]
	image  string
}

// Reconcile polls in place of watching pods, claims, StorageClasses and the clock.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var log api.AuditLog
	// The garbage collector removes all of a deleted AuditLog but its claims.
	if err := r.engine.Client.Get(ctx, request.NamespacedName, &log); err != nil || log.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	report, err := r.apply(ctx, &log)

	patch := client.MergeFrom(log.DeepCopy())
	changed := false
	for _, condition := range conditions(report, err) {
		condition.ObservedGeneration = log.Generation
		changed = meta.SetStatusCondition(&log.Status.Conditions, condition) || changed
	}
	if changed {
		err = errors.Join(err, r.engine.Client.Status().Patch(ctx, &log, patch))
	}
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case meta.IsStatusConditionTrue(log.Status.Conditions, "Progressing"):
		return reconcile.Result{RequeueAfter: 2 * time.Second}, nil
	}
	return reconcile.Result{RequeueAfter: time.Minute}, nil
}

func (r *reconciler) apply(ctx context.Context, log *api.AuditLog) (component.Report, error) {
	// A cache that lagged would make us replace the tokens.
	var stored corev1.Secret
	if err := r.engine.Live.Get(ctx, client.ObjectKeyFromObject(log), &stored); client.IgnoreNotFound(err) != nil {
		return component.Report{}, err
	}
	secret, err := renew(log, stored.Data, time.Now())
	if err != nil {
		return component.Report{}, err
	}
	var moved migration.State
	if log.Spec.Workload == api.StatefulSet {
		if moved, err = migrationOf(log).Prepare(ctx, r.engine.Client, r.engine.Live, log); err != nil {
			return component.Report{}, err
		}
	}
	plan, err := builderFor(log).Build(declare(log, r.image, secret, moved)...)
	if err != nil {
		return component.Report{}, err
	}
	return r.engine.Apply(ctx, log, plan)
}

func conditions(report component.Report, err error) []metav1.Condition {
	var unsettled []string
	if err != nil {
		unsettled = append(unsettled, err.Error())
	}
	for _, c := range slices.Backward(report.Components) { // a migration explains the store's wait
		if !c.Settled {
			unsettled = append(unsettled, c.Name+": "+c.Message)
		}
	}
	progressing := metav1.Condition{Type: "Progressing", Status: metav1.ConditionFalse, Reason: "Settled"}
	if len(unsettled) > 0 {
		progressing.Status, progressing.Reason, progressing.Message = metav1.ConditionTrue, "Unsettled", strings.Join(unsettled, "; ")
	}
	available := metav1.Condition{Type: "Available", Status: metav1.ConditionFalse, Reason: "NoReplicaReady"}
	switch {
	case len(report.Components) == 0:
		available.Status, available.Reason = metav1.ConditionUnknown, "NotObserved"
	case report.Components[0].Ready:
		available.Status, available.Reason = metav1.ConditionTrue, "ReplicaReady"
	}
	return []metav1.Condition{available, progressing}
}
