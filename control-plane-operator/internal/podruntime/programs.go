package podruntime

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful"
)

// Programs leaves out the pods that have ended, though they may linger for days.
func (r Runtime) Programs(ctx context.Context, rec *record.Record, from reconcile.Source) (programs observed.Programs, _ error) {
	pods, err := r.Pods(ctx, r.reader(from))
	if err != nil {
		return programs, err
	}
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for i := range pods {
		if hasEnded(&pods[i]) {
			continue
		}
		instance := instanceOf(&pods[i])
		if from == reconcile.Live {
			if instance.Lost, err = r.nodeLost(ctx, &pods[i]); err != nil {
				return programs, err
			}
		}
		programs.Instances = append(programs.Instances, instance)
	}
	deployment, err := find[appsv1.Deployment](ctx, r.Client, r.namespace, servers.Deployment(rec.ServerSet()))
	if deployment != nil {
		programs.ReadyServers, programs.UpdatedServers = deployment.Status.ReadyReplicas, deployment.Status.UpdatedReplicas
		programs.ServerSelector = metav1.FormatLabelSelector(deployment.Spec.Selector)
	}
	return programs, err
}

// Pods lists all of the plane's.
func (r Runtime) Pods(ctx context.Context, from client.Reader) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := from.List(ctx, &list, client.InNamespace(r.namespace), client.MatchingLabels{components.PlaneLabel: r.name})
	return list.Items, err
}

func instanceOf(p *corev1.Pod) observed.Instance {
	instance := observed.Instance{
		Name:     p.Name,
		ID:       string(p.UID),
		Program:  p.Labels["app"],
		Ready:    podnet.Ready(p),
		Stopping: !present(p),
		Version:  p.Annotations[pod.VersionAnnotation],
		Keys:     p.Annotations[component.ConfigHashAnnotation],
		Trouble:  stateful.Trouble(p),
	}
	instance.ServerSet, _ = strconv.Atoi(p.Labels[servers.LayoutLabel]) // only apiservers have it
	instance.Routed = slices.ContainsFunc(p.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == router.Name })
	for _, c := range p.Spec.Containers {
		if c.Name == instance.Program {
			instance.OwnImage = !strings.Contains(c.Image, ":"+instance.Version)
		}
	}
	for _, c := range p.Status.ContainerStatuses {
		if c.Name != instance.Program {
			continue
		}
		instance.Started = ptr.Deref(c.Started, false)
		if c.State.Running != nil {
			instance.Since = c.State.Running.StartedAt.Time
		}
	}
	return instance
}

// workloadsOf goes by the plan, because a workload that is held still has its old template.
func workloadsOf(plan *component.Plan) (workloads []observed.Workload) {
	add := func(template *corev1.PodTemplateSpec, replicas *int32) {
		workloads = append(workloads, observed.Workload{
			Program:  template.Labels["app"],
			Replicas: ptr.Deref(replicas, 1),
			Keys:     template.Annotations[component.ConfigHashAnnotation],
		})
	}
	for _, object := range plan.Objects() {
		switch w := object.(type) {
		case *appsv1.StatefulSet:
			add(&w.Spec.Template, w.Spec.Replicas)
		case *appsv1.Deployment:
			add(&w.Spec.Template, w.Spec.Replicas)
		}
	}
	return workloads
}
