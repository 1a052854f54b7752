package stateful

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Status is how far a StatefulSet has rolled out. It can be a field of a custom resource.
type Status struct {
	// Replicas counts the pods that exist. The other counts leave out those that are terminating.
	Replicas int32 `json:"replicas"`
	// Ready counts the pods that are ready.
	Ready int32 `json:"readyReplicas"`
	// Current counts the pods at CurrentRevision.
	Current int32 `json:"currentReplicas"`
	// Updated counts the pods at UpdateRevision.
	Updated int32 `json:"updatedReplicas"`
	// CurrentRevision is what a rollout started from. It equals UpdateRevision once that is over.
	CurrentRevision string `json:"currentRevision,omitempty"`
	// UpdateRevision is the revision of the pod template. It is empty, and Updated is 0, until the
	// StatefulSet controller has seen the latest change.
	UpdateRevision string `json:"updateRevision,omitempty"`
}

// StatusOf counts the set's own among pods, orphaned ones too.
func StatusOf(set *appsv1.StatefulSet, pods []corev1.Pod) Status {
	replicas := replicasOf(set, pods)
	s := Status{Replicas: int32(len(replicas)), CurrentRevision: currentRevision(set, replicas), UpdateRevision: updateRevision(set)}
	for _, r := range replicas {
		if r.ready() {
			s.Ready++
		}
		if r.leaving() || r.revision() == "" {
			continue
		}
		if r.revision() == s.CurrentRevision {
			s.Current++
		}
		if r.revision() == s.UpdateRevision {
			s.Updated++
		}
	}
	return s
}

func updateRevision(set *appsv1.StatefulSet) string {
	if set.Status.ObservedGeneration < set.Generation {
		return ""
	}
	return set.Status.UpdateRevision
}

// currentRevision is that of the oldest pod, unless Kubernetes is keeping track of a rollout. It
// does not under OnDelete, and starts afresh when a set is re-created.
func currentRevision(set *appsv1.StatefulSet, replicas []replica) string {
	current, update := set.Status.CurrentRevision, set.Status.UpdateRevision
	if len(replicas) == 0 {
		return update
	}
	tracked := strategyOf(set).Type != OnDelete && current != update
	oldest := replicas[0]
	for _, r := range replicas {
		if tracked && r.revision() == current {
			return current
		}
		sameSecond := r.CreationTimestamp.Equal(&oldest.CreationTimestamp)
		if r.CreationTimestamp.Before(&oldest.CreationTimestamp) || sameSecond && oldest.revision() == update {
			oldest = r
		}
	}
	return oldest.revision()
}
