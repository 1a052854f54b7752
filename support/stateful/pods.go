package stateful

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// replica is a pod of a StatefulSet.
type replica struct {
	*corev1.Pod
	// index counts from the StatefulSet's first ordinal, as a partition does.
	index int
}

func (r replica) revision() string { return r.Labels[appsv1.StatefulSetRevisionLabel] }

func (r replica) leaving() bool { return r.DeletionTimestamp != nil }

func (r replica) ready() bool {
	return !r.leaving() && condition(r.Pod, corev1.PodReady).Status == corev1.ConditionTrue
}

func (r replica) mounts(claim string) bool {
	return slices.ContainsFunc(r.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func firstOrdinal(set *appsv1.StatefulSet) int {
	return int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
}

func size(set *appsv1.StatefulSet) int { return int(ptr.Deref(set.Spec.Replicas, 1)) }

func podName(set *appsv1.StatefulSet, index int) string {
	return fmt.Sprintf("%s-%d", set.Name, firstOrdinal(set)+index)
}

// belongsTo goes by name and not by UID, so that it holds all through a re-creation.
func belongsTo(set *appsv1.StatefulSet, obj metav1.Object) bool {
	if controller := metav1.GetControllerOfNoCopy(obj); controller != nil {
		return controller.Kind == "StatefulSet" && controller.Name == set.Name
	}
	suffix, named := strings.CutPrefix(obj.GetName(), set.Name+"-")
	return named && !strings.Contains(suffix, "-")
}

// replicasOf picks the set's pods, in the order of their ordinals.
func replicasOf(set *appsv1.StatefulSet, pods []corev1.Pod) []replica {
	var replicas []replica
	for i := range pods {
		suffix, named := strings.CutPrefix(pods[i].Name, set.Name+"-")
		if ordinal, err := strconv.ParseUint(suffix, 10, 31); named && err == nil && belongsTo(set, &pods[i]) {
			replicas = append(replicas, replica{Pod: &pods[i], index: int(ordinal) - firstOrdinal(set)})
		}
	}
	slices.SortFunc(replicas, func(a, b replica) int { return cmp.Compare(a.index, b.index) })
	return replicas
}

// selectorOf falls back on the storage ID, for a set of which only the name is known.
func selectorOf(set *appsv1.StatefulSet) (labels.Selector, error) {
	if set.Spec.Selector == nil {
		return labels.ValidatedSelectorFromSet(labels.Set{StorageIDLabel: set.Name})
	}
	return metav1.LabelSelectorAsSelector(set.Spec.Selector)
}

func listSelected(ctx context.Context, from client.Reader, set *appsv1.StatefulSet, list client.ObjectList) error {
	selector, err := selectorOf(set)
	if err != nil {
		return err
	}
	return from.List(ctx, list, client.InNamespace(set.Namespace), client.MatchingLabelsSelector{Selector: selector})
}

func listReplicas(ctx context.Context, from client.Reader, set *appsv1.StatefulSet) ([]replica, error) {
	var pods corev1.PodList
	if err := listSelected(ctx, from, set, &pods); err != nil {
		return nil, fmt.Errorf("list its pods: %w", err)
	}
	return replicasOf(set, pods.Items), nil
}
