package stateful

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// podProblems returns a sentence for each pod that is amiss.
func podProblems(set *appsv1.StatefulSet, replicas []replica) []string {
	var problems []string
	for _, r := range replicas {
		var problem string
		switch claim := missingClaim(set, r); {
		case r.leaving():
			problem = "is terminating"
		case !r.ready():
			problem = cmp.Or(Trouble(r.Pod), "is not ready")
		case claim != "":
			problem = "must restart to get its claim " + claim
		default:
			continue
		}
		problems = append(problems, "Pod/"+r.Name+" "+problem)
	}
	return problems
}

// overduePod names the first pod that the controller should have made by now.
func overduePod(set *appsv1.StatefulSet, replicas []replica) string {
	if updateRevision(set) == "" || int(set.Status.Replicas) >= size(set) {
		return ""
	}
	for index := range size(set) {
		i := slices.IndexFunc(replicas, func(r replica) bool { return r.index == index })
		if i < 0 {
			return podName(set, index)
		}
		if !replicas[i].ready() && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
			break
		}
	}
	return ""
}

// whyAbsent consults Events, the only place where the controller says that a pod was refused.
func whyAbsent(ctx context.Context, live client.Reader, set *appsv1.StatefulSet, replicas []replica) string {
	var events corev1.EventList
	failures := client.MatchingFields{"involvedObject.uid": string(set.UID), "reason": "FailedCreate"}
	// The right to list Events is optional.
	if err := live.List(ctx, &events, client.InNamespace(set.Namespace), failures); err == nil && len(events.Items) > 0 {
		last := slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
		if !slices.ContainsFunc(replicas, func(r replica) bool { return last.LastTimestamp.Before(&r.CreationTimestamp) }) {
			return "does not exist: " + brief(last.Message)
		}
	}
	return "does not exist; if that lasts, see kubectl describe statefulset -n " + set.Namespace + " " + set.Name
}
