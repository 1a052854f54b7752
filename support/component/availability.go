package component

import (
	"context"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Health is the state of one object. Its texts continue a sentence that begins with the object.
type Health struct {
	// Ready says that the object does its job, or will as soon as it is used.
	Ready bool
	// Problem keeps the component from being settled.
	Problem string
	// Reason is set for a Problem that does not go away by itself.
	Reason Reason
	// Note is shown in the component's message, and holds nothing back.
	Note string
}

var healthy = Health{Ready: true}

// healthOf judges an object by its own status. Live is nil if the object does not exist.
func (p *pass) healthOf(ctx context.Context, kind schema.GroupKind, live client.Object) (Health, error) {
	switch {
	case live == nil:
		return Health{}, nil
	case live.GetDeletionTimestamp() != nil:
		return deleting(live), nil
	}
	switch o := live.(type) {
	case *corev1.PersistentVolumeClaim:
		return ClaimHealth(ctx, p.client, o)
	case *corev1.Pod:
		return podHealth(o), nil
	case *corev1.Service:
		if o.Spec.Type == corev1.ServiceTypeLoadBalancer && len(o.Status.LoadBalancer.Ingress) == 0 {
			return Health{Problem: "waits for a load balancer to give it an address"}, nil
		}
	case *networkingv1.Ingress:
		// Some controllers serve an Ingress and never publish an address.
		if len(o.Status.LoadBalancer.Ingress) == 0 {
			return Health{Ready: true, Note: "has no address"}, nil
		}
	case *batchv1.CronJob:
		if s := o.Status; s.LastScheduleTime != nil && len(s.Active) == 0 && (s.LastSuccessfulTime == nil || s.LastSuccessfulTime.Before(s.LastScheduleTime)) {
			return Health{Ready: true, Note: "did not succeed in its last run"}, nil
		}
	case *policyv1.PodDisruptionBudget:
		// A budget that allows no disruption is doing its job.
		if c := meta.FindStatusCondition(o.Status.Conditions, policyv1.DisruptionAllowedCondition); c != nil && c.Reason == policyv1.SyncFailedReason {
			return Health{Ready: true, Note: "blocks every eviction" + because(c.Reason, c.Message)}, nil
		}
	case *autoscalingv2.HorizontalPodAutoscaler:
		for _, c := range o.Status.Conditions {
			if c.Status == corev1.ConditionFalse && (c.Type == autoscalingv2.AbleToScale || c.Type == autoscalingv2.ScalingActive) {
				return Health{Ready: true, Note: "does not scale" + because(c.Reason, c.Message)}, nil
			}
		}
	default:
		if podTemplate(live) != nil {
			return workloadHealth(live), nil
		}
		if !isBuiltIn(kind.Group) || kind.Group == gatewayGroup {
			return conditionHealth(kind, live), nil
		}
	}
	return healthy, nil
}

func deleting(live client.Object) Health {
	h := Health{Problem: "is being deleted"}
	if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
		h.Problem += ", and waits for " + strings.Join(finalizers, " and ")
	}
	return h
}

// ClaimHealth judges a PersistentVolumeClaim. One that waits for its first pod is ready, or else
// that pod might never be made. The StorageClass is read only for a claim that is pending.
func ClaimHealth(ctx context.Context, classes client.Reader, claim *corev1.PersistentVolumeClaim) (Health, error) {
	const selectedNode = "volume.kubernetes.io/selected-node"
	name := claim.Spec.StorageClassName
	switch {
	case claim.DeletionTimestamp != nil:
		return deleting(claim), nil
	case claim.Status.Phase == corev1.ClaimBound:
		return healthy, nil
	case claim.Status.Phase == corev1.ClaimLost:
		return Health{Problem: fmt.Sprintf("has lost its volume %s; restore the volume, or delete the claim to start empty", claim.Spec.VolumeName)}, nil
	case claim.Spec.VolumeName != "":
		return Health{Problem: "waits to be bound to the volume " + claim.Spec.VolumeName}, nil
	case name == nil: // the server fills in the default class, even one that comes later
		return Health{Problem: "names no StorageClass, and the cluster has no default one; name a class or make one the default"}, nil
	case *name == "":
		return Health{Problem: "waits for a PersistentVolume without a class"}, nil
	}
	var class storagev1.StorageClass
	switch err := classes.Get(ctx, client.ObjectKey{Name: *name}, &class); {
	case apierrors.IsNotFound(err):
		return Health{Problem: fmt.Sprintf("needs the StorageClass %s, which does not exist; create it or name another", *name)}, nil
	case err != nil:
		return Health{}, fmt.Errorf("read StorageClass/%s: %w", *name, err)
	}
	h := Health{Ready: class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer}
	if !h.Ready || claim.Annotations[selectedNode] != "" {
		h.Problem = fmt.Sprintf("waits for a volume of the StorageClass %s from %s", *name, class.Provisioner)
	}
	return h, nil
}

func podHealth(pod *corev1.Pod) Health {
	switch pod.Status.Phase {
	case corev1.PodSucceeded:
		return healthy
	case corev1.PodFailed:
		return Health{Problem: "failed" + because(pod.Status.Reason, pod.Status.Message)}
	}
	h := Health{Problem: "is not ready"}
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue:
			return healthy
		case c.Status == corev1.ConditionFalse && (c.Type == corev1.PodReady || c.Type == corev1.PodScheduled):
			h.Problem = "is not ready" + because(c.Reason, c.Message)
		}
	}
	return h
}

// because puts a condition's reason and message in brackets, if it has any.
func because(reason, message string) string {
	parts := slices.DeleteFunc([]string{reason, message}, func(s string) bool { return s == "" })
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ": ") + ")"
}
