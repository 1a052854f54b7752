package component

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func workloadHealth(workload client.Object) Health {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		return deploymentHealth(w)
	case *appsv1.StatefulSet:
		return statefulSetHealth(w)
	case *appsv1.DaemonSet:
		return rollout{
			observed: w.Status.ObservedGeneration >= w.Generation, wanted: w.Status.DesiredNumberScheduled,
			total: w.Status.CurrentNumberScheduled, updated: w.Status.UpdatedNumberScheduled, ready: w.Status.NumberAvailable,
		}.health()
	case *batchv1.Job:
		return jobHealth(w)
	}
	return healthy
}

// rollout counts a workload's replicas.
type rollout struct {
	observed                      bool
	wanted, total, updated, ready int32
	held                          int32 // by a partition, so they need not be updated
}

func (r rollout) health() Health {
	h := Health{Ready: r.ready > 0}
	switch {
	case r.ready < r.wanted:
		h.Problem = fmt.Sprintf("has %d of %d replicas ready", r.ready, r.wanted)
	case !r.observed:
		h.Problem = "has a change that its controller has not seen yet"
	case r.updated < r.wanted-r.held:
		h.Problem = fmt.Sprintf("has %d of %d replicas updated", r.updated, r.wanted)
	case r.total > r.wanted:
		h.Problem = fmt.Sprintf("has %d replicas and wants %d", r.total, r.wanted)
	case r.wanted == 0:
		h.Problem = "wants no replicas"
	}
	return h
}

func statefulSetHealth(set *appsv1.StatefulSet) Health {
	r := rollout{
		observed: set.Status.ObservedGeneration >= set.Generation, wanted: ptr.Deref(set.Spec.Replicas, 1),
		total: set.Status.Replicas, updated: set.Status.UpdatedReplicas, ready: set.Status.ReadyReplicas,
	}
	strategy := set.Spec.UpdateStrategy
	if strategy.RollingUpdate != nil {
		r.held = ptr.Deref(strategy.RollingUpdate.Partition, 0)
	}
	h := r.health()
	switch {
	case !r.observed || r.ready < r.wanted || r.updated >= r.wanted:
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		h.Problem += " (under OnDelete a replica is updated only when its pod is deleted)"
	case h.Problem == "":
		h.Note = fmt.Sprintf("has %d of %d replicas updated, and its partition of %d holds the rest", r.updated, r.wanted, r.held)
	}
	return h
}

func deploymentHealth(d *appsv1.Deployment) Health {
	r := rollout{
		observed: d.Status.ObservedGeneration >= d.Generation, wanted: ptr.Deref(d.Spec.Replicas, 1),
		total: d.Status.Replicas, updated: d.Status.UpdatedReplicas, ready: d.Status.AvailableReplicas,
	}
	h := r.health()
	if h.Problem == "" || !r.observed {
		return h
	}
	for _, c := range d.Status.Conditions {
		switch {
		case c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue:
			h.Problem += fmt.Sprintf(" (%s: %s)", c.Type, c.Message)
			h.Reason = cmp.Or(h.Reason, ReplicaFailure)
		case c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse:
			h.Problem += fmt.Sprintf(" (%s: %s)", c.Reason, c.Message)
			if Reason(c.Reason) == ProgressDeadlineExceeded {
				h.Reason = ProgressDeadlineExceeded
			}
		}
	}
	return h
}

func jobHealth(job *batchv1.Job) Health {
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return healthy
		case c.Type == batchv1.JobFailed:
			return Health{Reason: JobFailed, Problem: fmt.Sprintf("failed (%s: %s)", c.Reason, c.Message)}
		}
	}
	return Health{Problem: "has not finished"}
}
