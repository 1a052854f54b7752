package controller

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/conditions"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/support/component"
)

// lagging says why the pods are not all known to run with the planned credentials, if they are not.
// It compares with the plan, because a workload that waits for another still has its old template. It is pure.
func lagging(planned []client.Object, pods []corev1.Pod, shards []conditions.Shard) string {
	for _, object := range planned {
		var problem string
		switch w := object.(type) {
		case *appsv1.StatefulSet:
			problem = laggingIn(w.Name, &w.Spec.Template, w.Spec.Selector.MatchLabels, ptr.Deref(w.Spec.Replicas, 1), pods, shards)
		case *appsv1.Deployment:
			problem = laggingIn(w.Name, &w.Spec.Template, w.Spec.Selector.MatchLabels, ptr.Deref(w.Spec.Replicas, 1), pods, shards)
		}
		if problem != "" {
			return problem
		}
	}
	return ""
}

func laggingIn(name string, template *corev1.PodTemplateSpec, selector labels.Set, replicas int32, pods []corev1.Pod, shards []conditions.Shard) string {
	var old []string
	var ready int32
	for i := range pods {
		switch pod := &pods[i]; {
		case !selector.AsSelector().Matches(labels.Set(pod.Labels)) || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		case pod.Annotations[component.ConfigHashAnnotation] != template.Annotations[component.ConfigHashAnnotation]:
			old = append(old, pod.Name) // one that is stopping still serves
		case podnet.Ready(pod):
			ready++
		}
	}
	for _, s := range shards {
		if i := slices.IndexFunc(s.Backlog.Held, func(member string) bool { return slices.Contains(old, member) }); i >= 0 {
			return fmt.Sprintf("the update strategy of shard %s holds %s, which must restart; evict it, or change the strategy", s.Record.Name, s.Backlog.Held[i])
		}
	}
	if len(old) > 0 || ready < replicas {
		return fmt.Sprintf("the pods of %s are not all ready with this phase's credentials", name)
	}
	return ""
}
