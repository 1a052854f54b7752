package addonplan

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
)

// excuseIdle counts as ready the workloads that are to have no pod, and those that lack only a tenant's nodes.
// Otherwise such a plane would never end its turn.
func excuseIdle(c *component.Component, nodeless bool) *component.Component {
	excuse(c, nodeless, func(_ context.Context, t component.Target[*appsv1.Deployment]) (bool, error) {
		return ptr.Deref(t.Found.Spec.Replicas, 1) == 0, nil
	})
	excuse(c, nodeless, func(_ context.Context, t component.Target[*appsv1.StatefulSet]) (bool, error) {
		return ptr.Deref(t.Found.Spec.Replicas, 1) == 0, nil
	})
	excuse(c, nodeless, runsWhereItCan)
	excuse[*batchv1.Job](c, nodeless, nil)
	excuse[*corev1.Pod](c, nodeless, nil)
	excuse[*corev1.Service](c, nodeless, nil)
	excuse[*corev1.PersistentVolumeClaim](c, nodeless, nil)
	return c
}

func excuse[T client.Object](c *component.Component, nodeless bool, idle func(context.Context, component.Target[T]) (bool, error)) {
	component.Hook(c, component.Hooks[T]{Tend: func(ctx context.Context, t component.Target[T], h component.Health) (component.Health, error) {
		switch {
		case !t.Current || h.Problem == "":
		case nodeless:
			h = component.Health{Ready: true, Note: "waits for a first node"}
		case idle != nil:
			if excused, err := idle(ctx, t); excused || err != nil {
				return component.Health{Ready: excused}, err
			}
		}
		return h, nil
	}})
}

// runsWhereItCan passes over nodes whose kubelet is silent. One that says it is not ready may be the add-on's doing.
func runsWhereItCan(ctx context.Context, t component.Target[*appsv1.DaemonSet]) (bool, error) {
	s := t.Found.Status
	if s.ObservedGeneration < t.Found.Generation {
		return false, nil
	}
	lacking := s.DesiredNumberScheduled - min(s.NumberAvailable, s.UpdatedNumberScheduled)
	for next := ""; lacking > 0; {
		var page corev1.NodeList
		if err := t.Live.List(ctx, &page, client.Limit(200), client.Continue(next)); err != nil {
			return false, err
		}
		for _, node := range page.Items {
			if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnreachable }) {
				lacking--
			}
		}
		if next = page.Continue; next == "" {
			break
		}
	}
	return lacking <= 0, nil
}
