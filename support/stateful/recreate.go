package stateful

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// prepareRecreation decides whether the set may be deleted around its pods, and makes that safe.
func prepareRecreation(ctx context.Context, t target) (bool, error) {
	changed := immutableChanges(t.Wanted, t.Found)
	if len(changed) == 0 {
		return false, nil // a policy refused the update, and a new object must not get around it
	}
	replicas, err := listReplicas(ctx, t.Live, t.Found)
	if err != nil {
		return false, err
	}
	for _, check := range []func(context.Context, target, []replica) error{checkRetention, checkSelector, checkPartition} {
		if err := check(ctx, t, replicas); err != nil {
			return false, fmt.Errorf("to change %s it must be re-created, but %w", strings.Join(changed, " and "), err)
		}
	}
	return true, foster(ctx, t, t.Found, replicas)
}

func immutableChanges(wanted, found *appsv1.StatefulSet) []string {
	var changed []string
	if !equality.Semantic.DeepEqual(wanted.Spec.Selector, found.Spec.Selector) {
		changed = append(changed, "selector")
	}
	if wanted.Spec.ServiceName != found.Spec.ServiceName {
		changed = append(changed, "serviceName")
	}
	if wanted.Spec.PodManagementPolicy != found.Spec.PodManagementPolicy {
		changed = append(changed, "podManagementPolicy")
	}
	if !slices.EqualFunc(wanted.Spec.VolumeClaimTemplates, found.Spec.VolumeClaimTemplates, sameTemplate) {
		changed = append(changed, "volumeClaimTemplates")
	}
	return changed
}

func sameTemplate(a, b corev1.PersistentVolumeClaim) bool {
	a.Spec.VolumeMode, b.Spec.VolumeMode = new(volumeMode(a.Spec)), new(volumeMode(b.Spec))
	return equality.Semantic.DeepEqual(a.ObjectMeta, b.ObjectMeta) && equality.Semantic.DeepEqual(a.Spec, b.Spec)
}

// checkRetention refuses to bet the claims on the garbage collector having seen them all.
func checkRetention(_ context.Context, t target, _ []replica) error {
	if ownsClaims(t.Found) {
		return errors.New("its claims are set to be deleted with it; set its persistentVolumeClaimRetentionPolicy.whenDeleted to Retain")
	}
	return nil
}

func checkSelector(_ context.Context, t target, replicas []replica) error {
	selector, err := selectorOf(t.Wanted)
	if err != nil {
		return err
	}
	for _, r := range replicas {
		if !r.leaving() && !selector.Matches(labels.Set(r.Labels)) {
			return fmt.Errorf("the selector %s would not match Pod/%s; first roll the labels out under the old selector", selector, r.Name)
		}
	}
	return nil
}

// checkPartition protects the replicas that a partition holds. A new StatefulSet does not know
// their revision, and would bring one that stops back at the newest.
func checkPartition(ctx context.Context, t target, replicas []replica) error {
	strategy := strategyOf(t.Wanted)
	held := slices.DeleteFunc(slices.Clone(replicas), func(r replica) bool { return r.index >= int(strategy.partition()) })
	if len(held) == 0 {
		return nil
	}
	// Only the server knows the defaults, and so whether two templates are the same.
	probe := t.Found.DeepCopy()
	probe.Spec.Template = t.Wanted.Spec.Template
	err := t.Client.Patch(ctx, probe, client.MergeFrom(t.Found), client.DryRunAll)
	if err != nil && !apierrors.IsInvalid(err) {
		return fmt.Errorf("a dry run failed: %w", err)
	}
	same := err == nil && equality.Semantic.DeepEqual(probe.Spec.Template, t.Found.Spec.Template)
	for _, r := range held {
		if !same || r.revision() != updateRevision(t.Found) || missingClaim(t.Wanted, r) != "" {
			return fmt.Errorf("then its partition could not hold Pod/%s at its revision; lower the partition to 0, or make this change after the rollout", r.Name)
		}
	}
	return nil
}

// checkOrphans covers a selector that changed while the set was away.
func checkOrphans(ctx context.Context, t target) error {
	byID := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: t.Wanted.Namespace, Name: t.Wanted.Name}}
	replicas, err := listReplicas(ctx, t.Live, byID)
	if err != nil {
		return err
	}
	return checkSelector(ctx, t, slices.DeleteFunc(replicas, func(r replica) bool { return metav1.GetControllerOf(r) != nil }))
}
