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

func whyAbsent(ctx context.Context, live client.Reader, set *appsv1.StatefulSet, replicas []replica) string {
	pods := make([]*corev1.Pod, len(replicas))
	for i, r := range replicas {
		pods[i] = r.Pod
	}
	if refusal := Refusal(ctx, live, set, pods...); refusal != "" {
		return "does not exist: " + refusal
	}
	return "does not exist; if that lasts, see kubectl describe statefulset -n " + set.Namespace + " " + set.Name
}

// Refusal quotes why the controller of a StatefulSet or a Job last failed to create a pod, which only an
// Event says. It is empty if there is none, if one of pods was made since, or without the right to list Events.
func Refusal(ctx context.Context, live client.Reader, workload client.Object, pods ...*corev1.Pod) string {
	var events corev1.EventList
	failures := client.MatchingFields{"involvedObject.uid": string(workload.GetUID()), "reason": "FailedCreate"}
	if err := live.List(ctx, &events, client.InNamespace(workload.GetNamespace()), failures); err != nil || len(events.Items) == 0 {
		return ""
	}
	last := slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod != nil && last.LastTimestamp.Before(&pod.CreationTimestamp) }) {
		return ""
	}
	return brief(last.Message)
}
