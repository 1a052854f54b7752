package remote

import (
	"context"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/cli/diagnose"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

const logLines = 2000

// Diagnose adds the plane's objects, Events and logs, and the operator's lines about it.
func (p *Plane) Diagnose(ctx context.Context, b *diagnose.Bundle) error {
	hcp, err := p.Get(ctx)
	if err != nil {
		return err
	}
	diagnose.AddYAML(b, "plane", hcp, nil)
	rec, err := p.Record(ctx)
	diagnose.AddYAML(b, "record", rec, err)

	here, ours := client.InNamespace(p.key.Namespace), client.MatchingLabels{kubestore.ManagedByLabel: kubestore.ManagedBy}
	var pods corev1.PodList
	for name, list := range map[string]client.ObjectList{
		"pods": &pods, "statefulsets": &appsv1.StatefulSetList{}, "deployments": &appsv1.DeploymentList{},
		"services": &corev1.ServiceList{}, "claims": &corev1.PersistentVolumeClaimList{}, "leases": &coordinationv1.LeaseList{},
	} {
		err := p.client.List(ctx, list, here, ours)
		if err == nil {
			err = meta.EachListItem(list, func(o runtime.Object) error { hide(b, o); return nil })
		}
		diagnose.AddYAML(b, name, list, err)
	}
	var events corev1.EventList
	err = p.client.List(ctx, &events, here)
	// Others in the namespace may say anything.
	events.Items = slices.DeleteFunc(events.Items, func(e corev1.Event) bool {
		return e.InvolvedObject.UID != hcp.UID && !ownName.MatchString(e.InvolvedObject.Name)
	})
	diagnose.AddYAML(b, "events", events, err)

	for _, pod := range pods.Items {
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if !diagnose.IsOwn(c.Name) {
				continue
			}
			log, err := p.log(ctx, &pod, c.Name, false)
			if b.AddLog(pod.Name+"/"+c.Name, log, err); c.RestartCount > 0 {
				log, err = p.log(ctx, &pod, c.Name, true)
				b.AddLog(pod.Name+"/"+c.Name+".previous", log, err)
			}
		}
	}
	p.addOperatorLogs(ctx, b)
	return ctx.Err()
}

var ownName = regexp.MustCompile(`^(data-)?(etcd|kube-|konnectivity-|shardplane-)`)

// hide leaves out the templates of workloads, as their pods show the same.
func hide(b *diagnose.Bundle, object runtime.Object) {
	switch o := object.(type) {
	case *corev1.Pod:
		b.HidePod(o)
	case *appsv1.StatefulSet:
		o.Spec.Template = corev1.PodTemplateSpec{}
	case *appsv1.Deployment:
		o.Spec.Template = corev1.PodTemplateSpec{}
	}
}

func (p *Plane) log(ctx context.Context, pod *corev1.Pod, container string, previous bool) ([]byte, error) {
	return p.pods.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container, Previous: previous, TailLines: new(int64(logLines))}).DoRaw(ctx)
}

// addOperatorLogs keeps no line about another plane.
func (p *Plane) addOperatorLogs(ctx context.Context, b *diagnose.Bundle) {
	const name = "control-plane-operator"
	var operators corev1.PodList
	if err := p.client.List(ctx, &operators, client.MatchingLabels{"app": name, "app.kubernetes.io/part-of": "shardplane"}); err != nil {
		b.AddLog(name, nil, err)
	}
	for _, pod := range operators.Items {
		log, err := p.log(ctx, &pod, pod.Spec.Containers[0].Name, false)
		var about []byte
		for line := range strings.Lines(string(log)) {
			if slices.Contains(strings.Fields(line), "namespace="+p.key.Namespace) {
				about = append(about, line...)
			}
		}
		b.AddLog(name+"/"+pod.Name, about, err)
	}
}
