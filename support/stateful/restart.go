package stateful

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// nextRestart picks a pod that stands in the way of a rolling update, and that Kubernetes would
// wait on for ever.
func nextRestart(set *appsv1.StatefulSet, replicas []replica) (replica, bool) {
	strategy, update := strategyOf(set), updateRevision(set)
	if update == "" || slices.ContainsFunc(replicas, replica.leaving) {
		return replica{}, false
	}
	// While the newest revision is in doubt, no pod that has served is given up for it.
	inDoubt := slices.ContainsFunc(replicas, func(r replica) bool { return r.revision() == update && !r.ready() })
	for _, r := range replicas {
		if strategy.Holds(r.index) || r.ready() || r.revision() == update {
			continue
		}
		// A pod of the proven revision that merely fails its probe may well recover.
		broken := r.revision() != currentRevision(set, replicas) || Trouble(r.Pod) != ""
		if neverReady(r.Pod) || broken && !inDoubt {
			return r, true
		}
	}

	// The controller tries to add a new claim to a running pod, fails, and gets no further: it
	// neither updates pods nor makes later ones. So these go in rising order.
	for i, r := range replicas {
		if r.index != i || r.index >= size(set) {
			break
		}
		if missingClaim(set, r) != "" {
			othersReady := !slices.ContainsFunc(replicas, func(other replica) bool { return other.index != r.index && !other.ready() })
			return r, !strategy.Holds(r.index) && (othersReady || !r.ready() && !inDoubt)
		}
	}
	return replica{}, false
}

// neverReady goes by the Ready condition, which has not changed since the kubelet first set it.
func neverReady(pod *corev1.Pod) bool {
	const slack = 2 * time.Second
	started := pod.Status.StartTime
	return started == nil || !condition(pod, corev1.PodReady).LastTransitionTime.After(started.Add(slack))
}

// missingClaim names a claim that the set gives to each replica, and that this pod was made without.
func missingClaim(set *appsv1.StatefulSet, r replica) string {
	for _, template := range set.Spec.VolumeClaimTemplates {
		if claim := template.Name + "-" + r.Name; !r.mounts(claim) {
			return claim
		}
	}
	return ""
}
