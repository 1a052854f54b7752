package podruntime

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

// The controllers are scaled here and not by the plan, which a refused spec does not have, and which
// waits for moves, upgrades and apiservers. Their templates stay, so no wave of the fleet is involved.

// replicasAnnotation marks a Deployment that the operator has scaled to zero, with the number that it had.
const replicasAnnotation = "shardplane.io/replicas-before-stop"

var controllerNames = []string{kubebin.ControllerManager, kubebin.Scheduler}

// StopControllers scales them to zero.
func (r Runtime) StopControllers(ctx context.Context) (first string, _ error) {
	for _, name := range controllerNames {
		left, err := r.stopController(ctx, name)
		if err != nil {
			return "", fmt.Errorf("stop %s: %w", name, err)
		}
		first = cmp.Or(first, left)
	}
	return first, nil
}

// stopController names what has yet to end, if anything has.
func (r Runtime) stopController(ctx context.Context, name string) (left string, _ error) {
	inPlane, labelled := client.InNamespace(r.namespace), client.MatchingLabels{"app": name}
	var d appsv1.Deployment
	switch err := r.Live.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: name}, &d); {
	case apierrors.IsNotFound(err):
		// A backup tool may have brought back a ReplicaSet that nothing scales.
		if err := r.Client.DeleteAllOf(ctx, &appsv1.ReplicaSet{}, inPlane, labelled); err != nil {
			return "", err
		}
	case err != nil:
		return "", err
	case ptr.Deref(d.Spec.Replicas, 1) > 0:
		patch := client.MergeFrom(d.DeepCopy())
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, replicasAnnotation, fmt.Sprint(ptr.Deref(d.Spec.Replicas, 1)))
		d.Spec.Replicas = new(int32(0))
		return "Deployment " + name, r.Client.Patch(ctx, &d, patch)
	case d.Status.ObservedGeneration < d.Generation || d.Status.Replicas > 0:
		return "Deployment " + name, nil
	}
	var pods corev1.PodList
	if err := r.Live.List(ctx, &pods, inPlane, labelled); err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		if hasEnded(&pod) {
			continue
		}
		if pod.DeletionTimestamp == nil {
			return "pod " + pod.Name, client.IgnoreNotFound(r.Client.Delete(ctx, &pod))
		}
		// On a lost node it stays in the API for good. If it still runs there, it ends with its Lease.
		if lost, err := r.nodeLost(ctx, &pod); err != nil || !lost {
			return "pod " + pod.Name, err
		}
	}
	return "", nil
}

// startControllers undoes StopControllers. It comes after the plan, which may have a newer template for them.
func (r Runtime) startControllers(ctx context.Context) error {
	for _, name := range controllerNames {
		if err := r.startController(ctx, name); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("start %s: %w", name, err)
		}
	}
	return nil
}

func (r Runtime) startController(ctx context.Context, name string) error {
	var d appsv1.Deployment
	err := r.Client.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: name}, &d)
	if err != nil || !metav1.HasAnnotation(d.ObjectMeta, replicasAnnotation) {
		return err
	}
	patch := client.MergeFromWithOptions(d.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if ptr.Deref(d.Spec.Replicas, 1) == 0 {
		replicas, _ := strconv.ParseInt(d.Annotations[replicasAnnotation], 10, 32)
		d.Spec.Replicas = new(max(int32(replicas), 1))
	}
	delete(d.Annotations, replicasAnnotation)
	return r.Client.Patch(ctx, &d, patch)
}
