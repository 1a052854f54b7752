package stateful

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Trouble says what keeps a pod from running, as the rest of a sentence about it. It is empty for
// a pod that runs, ready or not, and for one that is starting normally.
func Trouble(pod *corev1.Pod) string {
	if pod.Status.Phase == corev1.PodFailed {
		return "has failed: " + brief(cmp.Or(pod.Status.Message, pod.Status.Reason, "its containers have stopped"))
	}
	if c := condition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		return "cannot be scheduled: " + brief(cmp.Or(c.Message, c.Reason))
	}
	if pod.Spec.NodeName == "" {
		for _, volume := range pod.Spec.Volumes {
			if claim := volume.PersistentVolumeClaim; claim != nil {
				return "waits for a node and for its claim " + claim.ClaimName
			}
		}
	}
	for _, c := range pod.Status.InitContainerStatuses {
		if exit := lastFailure(c); exit != nil && !c.Ready && exit.Message != "" {
			return fmt.Sprintf("cannot start, says %s: %s", c.Name, brief(exit.Message))
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := c.State.Waiting
		switch exit := lastFailure(c); {
		case waiting != nil && strings.Contains(waiting.Reason, "Image"):
			return fmt.Sprintf("cannot pull %s; check its name, the mirror and the pull secret", c.Image)
		case exit != nil && c.State.Running == nil && !c.Ready:
			return fmt.Sprintf("keeps stopping (%s); see kubectl logs -n %s %s -c %s --previous", exit.Reason, pod.Namespace, pod.Name, c.Name)
		case waiting != nil && waiting.Message != "":
			return fmt.Sprintf("cannot start %s: %s", c.Name, brief(waiting.Message))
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
	const limit = 400
	text = strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ".")
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return text
}
