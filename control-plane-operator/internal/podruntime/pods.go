package podruntime

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/internal/kube/podnet"
)

func present(pod *corev1.Pod) bool { return pod != nil && pod.DeletionTimestamp == nil }

// unreadySince is when a pod that is not ready was last ready, or else made.
func unreadySince(pod *corev1.Pod) time.Time {
	if since := podnet.Condition(pod, corev1.PodReady).LastTransitionTime; since.After(pod.CreationTimestamp.Time) {
		return since.Time
	}
	return pod.CreationTimestamp.Time
}

// HasStarted reports whether etcd has ever run in a member's pod.
func HasStarted(pod *corev1.Pod) bool {
	c := etcd.Container(pod)
	return c.ContainerID != "" || c.RestartCount > 0 || c.LastTerminationState.Terminated != nil
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}
