// Package servers finds the apiserver pods of one set, and ends them.
package servers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane"
)

// LayoutLabel has the record's ServerSet, on the pods and in the Service's selector.
const LayoutLabel = "shardplane.io/layout"

// Deployment names the apiservers of a set.
func Deployment(set int) string { return fmt.Sprintf("%s-%d", kubebin.APIServer, set) }

// Selector agrees with assets/kube-apiserver.
func Selector(set int) client.MatchingLabels {
	return client.MatchingLabels{"app": kubebin.APIServer, LayoutLabel: strconv.Itoa(set)}
}

// Pods returns those that may run, by name. The others have been replaced, though they may linger for days.
func Pods(ctx context.Context, from client.Reader, namespace string, set int) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := from.List(ctx, &list, client.InNamespace(namespace), Selector(set))
	slices.SortFunc(list.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	}), err
}

// Dismiss has the apiservers of a set send their clients away after one second, in which the
// Service's change reaches the nodes. It returns their pods.
func Dismiss(ctx context.Context, c client.Client, live client.Reader, namespace string, set int) ([]corev1.Pod, error) {
	// The owners go first and alone. They would make the pods again, and the garbage collector
	// would give them their whole grace period.
	alone := client.PropagationPolicy(metav1.DeletePropagationOrphan)
	err := c.Delete(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: Deployment(set)}}, alone)
	if client.IgnoreNotFound(err) == nil {
		err = c.DeleteAllOf(ctx, &appsv1.ReplicaSet{}, client.InNamespace(namespace), Selector(set), alone)
	}
	if err != nil {
		return nil, err
	}
	pods, err := Pods(ctx, live, namespace, set)
	if err != nil {
		return nil, err
	}
	var deletions errgroup.Group
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			deletions.Go(func() error { return client.IgnoreNotFound(c.Delete(ctx, &pod, client.GracePeriodSeconds(1))) })
		}
	}
	return pods, deletions.Wait()
}

// Owner names what could still make a pod of the set, if anything could.
func Owner(ctx context.Context, live client.Reader, namespace string, set int) (string, error) {
	if err := live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: Deployment(set)}, &appsv1.Deployment{}); !apierrors.IsNotFound(err) {
		return "Deployment " + Deployment(set), err
	}
	var owners appsv1.ReplicaSetList
	if err := live.List(ctx, &owners, client.InNamespace(namespace), Selector(set)); err != nil || len(owners.Items) == 0 {
		return "", err
	}
	return "ReplicaSet " + owners.Items[0].Name, nil
}

// Point has the apiservers' Service send new connections to those of a set.
func Point(ctx context.Context, c client.Client, namespace string, set int) error {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: plane.APIServerService}}
	patch := client.MergeFrom(service.DeepCopy())
	service.Spec.Selector = Selector(set)
	if err := c.Patch(ctx, service, patch); err != nil {
		return fmt.Errorf("switch Service %s: %w", service.Name, err)
	}
	return nil
}
