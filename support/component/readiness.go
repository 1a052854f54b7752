package component

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// health is the state of one workload. It is settled when it has no problem.
type health struct {
	ready   bool
	problem string
}

func healthOf(workload client.Object) health {
	if workload.GetDeletionTimestamp() != nil {
		return health{problem: "is being deleted"}
	}
	switch w := workload.(type) {
	case *appsv1.Deployment:
		return deploymentHealth(w)
	case *appsv1.StatefulSet:
		return rollout{
			observed: w.Status.ObservedGeneration >= w.Generation, wanted: ptr.Deref(w.Spec.Replicas, 1),
			total: w.Status.Replicas, updated: w.Status.UpdatedReplicas, ready: w.Status.ReadyReplicas,
		}.health()
	case *appsv1.DaemonSet:
		return rollout{
			observed: w.Status.ObservedGeneration >= w.Generation, wanted: w.Status.DesiredNumberScheduled,
			total: w.Status.CurrentNumberScheduled, updated: w.Status.UpdatedNumberScheduled, ready: w.Status.NumberAvailable,
		}.health()
	case *batchv1.Job:
		return jobHealth(w)
	}
	return health{ready: true}
}

// rollout counts a workload's replicas.
type rollout struct {
	observed                      bool
	wanted, total, updated, ready int32
}

func (r rollout) health() health {
	h := health{ready: r.ready > 0}
	switch {
	case r.ready < r.wanted:
		h.problem = fmt.Sprintf("has %d of %d replicas ready", r.ready, r.wanted)
	case !r.observed:
		h.problem = "has a change that its controller has not seen yet"
	case r.updated < r.wanted:
		h.problem = fmt.Sprintf("has %d of %d replicas updated", r.updated, r.wanted)
	case r.total > r.wanted:
		h.problem = fmt.Sprintf("has %d replicas and wants %d", r.total, r.wanted)
	case r.wanted == 0:
		h.problem = "wants no replicas"
	}
	return h
}

func deploymentHealth(d *appsv1.Deployment) health {
	r := rollout{
		observed: d.Status.ObservedGeneration >= d.Generation, wanted: ptr.Deref(d.Spec.Replicas, 1),
		total: d.Status.Replicas, updated: d.Status.UpdatedReplicas, ready: d.Status.AvailableReplicas,
	}
	h := r.health()
	if h.problem == "" || !r.observed {
		return h
	}
	for _, c := range d.Status.Conditions {
		switch {
		case c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue:
			h.problem += fmt.Sprintf(" (%s: %s)", c.Type, c.Message)
		case c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse:
			h.problem += fmt.Sprintf(" (%s: %s)", c.Reason, c.Message)
		}
	}
	return h
}

func jobHealth(job *batchv1.Job) health {
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return health{ready: true}
		case c.Type == batchv1.JobFailed:
			return health{problem: fmt.Sprintf("failed (%s: %s)", c.Reason, c.Message)}
		}
	}
	return health{problem: "has not finished"}
}
