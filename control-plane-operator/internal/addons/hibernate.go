package addons

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// stopPods scales the add-ons beside a hibernated plane to nothing. It renders no template, as one may be broken.
func (m *Manager) stopPods(ctx context.Context, namespace string) error {
	var deployments appsv1.DeploymentList
	var sets appsv1.StatefulSetList
	ours := []client.ListOption{client.InNamespace(namespace), client.HasLabels{v1alpha1.AddOnLabel}}
	errs := []error{m.env.Client.List(ctx, &deployments, ours...), m.env.Client.List(ctx, &sets, ours...)}
	stop := func(workload client.Object, replicas *int32) {
		if *replicas > 0 {
			errs = append(errs, client.IgnoreNotFound(m.env.Client.Patch(ctx, workload, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"replicas": 0}}`)))))
		}
	}
	for _, d := range deployments.Items {
		stop(&d, d.Spec.Replicas)
	}
	for _, set := range sets.Items {
		stop(&set, set.Spec.Replicas)
	}
	return errors.Join(errs...)
}
