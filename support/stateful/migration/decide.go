package migration

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// filledAnnotation on a replica's claim repeats its marker where the operator can see it, so that
// a restart brings no Job back. It holds the claim's UID, which a restored claim does not keep.
const filledAnnotation = "shardplane.io/migrated"

// observed is the namespace during a migration. What is absent is nil.
type observed struct {
	owner       types.UID
	set         *appsv1.StatefulSet
	deployment  *appsv1.Deployment
	replicaSets []appsv1.ReplicaSet
	pods        []corev1.Pod
	claims      []corev1.PersistentVolumeClaim
}

// step is what to do now. Nothing is left when waitingFor is empty.
type step struct {
	waitingFor       string
	deleteDeployment bool
	recordFilled     []*corev1.PersistentVolumeClaim
	runJob           bool
}

func (m Migration) decide(o observed) (s step) {
	if o.set == nil || gateOf(&o.set.Spec.Template.Spec) == nil {
		return step{waitingFor: "StatefulSet " + m.StatefulSet + " to be applied"}
	}
	var unfilled []string
	for _, pod := range replicasOf(o.set) {
		switch claim := find(o.claims, m.claimOf(o.set, pod)); {
		case claim != nil && isFilled(claim):
		case claim != nil && hasPassed(find(o.pods, pod)):
			if !slices.Contains(s.recordFilled, claim) {
				s.recordFilled = append(s.recordFilled, claim)
			}
		default:
			unfilled = append(unfilled, pod)
		}
	}
	if d := o.deployment; d != nil && mounts(&d.Spec.Template.Spec, m.Claim) {
		s.waitingFor = "Deployment " + d.Name + " to be removed"
		if controller := metav1.GetControllerOf(d); controller != nil && controller.UID != o.owner {
			s.waitingFor += fmt.Sprintf(" by its owner, %s %s", controller.Kind, controller.Name)
		} else {
			s.deleteDeployment = d.DeletionTimestamp == nil
		}
		return s
	}
	if len(unfilled) == 0 {
		return s
	}
	if user := m.otherUser(o); user != "" {
		s.waitingFor = fmt.Sprintf("%s to stop using claim %s", user, m.Claim)
		return s
	}
	s.runJob = true
	s.waitingFor = fmt.Sprintf("the copy of claim %s to %s%s", m.Claim, strings.Join(unfilled, ", "), m.trouble(o, unfilled))
	return s
}

// otherUser names something that may still write to the old claim, or start a pod that does.
func (m Migration) otherUser(o observed) string {
	for _, pod := range o.pods {
		ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if !ended && writes(&pod.Spec, m.Claim) {
			return "pod " + pod.Name
		}
	}
	for _, set := range o.replicaSets {
		if ptr.Deref(set.Spec.Replicas, 1) > 0 && writes(&set.Spec.Template.Spec, m.Claim) {
			return "ReplicaSet " + set.Name
		}
	}
	return ""
}

func writes(pod *corev1.PodSpec, claim string) bool {
	return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
		source := v.PersistentVolumeClaim
		return source != nil && source.ClaimName == claim && !source.ReadOnly
	})
}

// trouble explains the first pod that keeps the copy from going on.
func (m Migration) trouble(o observed, unfilled []string) string {
	for _, pod := range o.pods {
		if pod.Labels[jobLabel] != m.StatefulSet && !slices.Contains(unfilled, pod.Name) {
			continue
		}
		if problem := problemOf(&pod); problem != "" {
			return fmt.Sprintf(" (pod %s: %s)", pod.Name, problem)
		}
	}
	return ""
}

func problemOf(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return c.Message
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		for _, end := range []*corev1.ContainerStateTerminated{c.State.Terminated, c.LastTerminationState.Terminated} {
			if end != nil && strings.Contains(end.Message, failurePrefix) {
				return strings.TrimSpace(end.Message[strings.LastIndex(end.Message, failurePrefix):])
			}
		}
		if w := c.State.Waiting; w != nil && w.Message != "" {
			return w.Reason + ": " + w.Message
		}
	}
	return ""
}

func replicasOf(set *appsv1.StatefulSet) (pods []string) {
	first := ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
	for i := range ptr.Deref(set.Spec.Replicas, 1) {
		pods = append(pods, fmt.Sprintf("%s-%d", set.Name, first+i))
	}
	return pods
}

func isFilled(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Annotations[filledAnnotation] == string(claim.UID)
}

func hasPassed(pod *corev1.Pod) bool {
	return pod != nil && slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == gateName && c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
	})
}

func find[T any, P interface {
	*T
	GetName() string
}](items []T, name string) P {
	for i := range items {
		if item := P(&items[i]); item.GetName() == name {
			return item
		}
	}
	return nil
}
