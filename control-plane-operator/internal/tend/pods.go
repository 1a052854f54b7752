package tend

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func present(pod *corev1.Pod) bool { return pod != nil && pod.DeletionTimestamp == nil }

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func ready(pod *corev1.Pod) bool {
	return present(pod) && condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// unreadySince is when a pod that is not ready was last ready, or else made.
func unreadySince(pod *corev1.Pod) time.Time {
	if since := condition(pod, corev1.PodReady).LastTransitionTime; since.After(pod.CreationTimestamp.Time) {
		return since.Time
	}
	return pod.CreationTimestamp.Time
}

// Trouble says what keeps a pod from running, as the rest of a sentence about it, or nothing.
func Trouble(pod *corev1.Pod) string {
	if c := condition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		return "cannot be scheduled: " + brief(c.Message)
	}
	if pod.Spec.NodeName == "" {
		for _, volume := range pod.Spec.Volumes {
			if claim := volume.PersistentVolumeClaim; claim != nil {
				return fmt.Sprintf("waits for a node and for its claim %s", claim.ClaimName)
			}
		}
	}
	for _, c := range pod.Status.InitContainerStatuses {
		if exit := lastFailure(c); exit != nil && !c.Ready {
			return fmt.Sprintf("cannot start, says %s: %s", c.Name, brief(exit.Message))
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if exit := lastFailure(c); exit != nil && c.State.Running == nil && !c.Ready {
			return fmt.Sprintf("keeps stopping (%s); see kubectl logs -n %s %s -c %s --previous", exit.Reason, pod.Namespace, pod.Name, c.Name)
		}
		if w := c.State.Waiting; w != nil && strings.Contains(w.Reason, "Image") {
			return fmt.Sprintf("cannot pull %s; check its name, the mirror and the pull secret", c.Image)
		} else if w != nil && w.Message != "" {
			return fmt.Sprintf("cannot start %s: %s", c.Name, brief(w.Message))
		}
	}
	return ""
}

func lastFailure(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	for _, exit := range []*corev1.ContainerStateTerminated{c.State.Terminated, c.LastTerminationState.Terminated} {
		if exit != nil && exit.ExitCode != 0 {
			return exit
		}
	}
	return nil
}

// brief fits text from a pod into a condition.
func brief(text string) string {
	text = strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ".")
	if runes := []rune(text); len(runes) > 400 {
		return string(runes[:400]) + "…"
	}
	return text
}
