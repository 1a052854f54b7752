package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/plane"
)

// input has what the management cluster adds to a plane: the user that its namespace has been assigned, and the network.
func (p *pass) input(ctx context.Context, resolved *plane.Plane) (components.Input, error) {
	var namespace corev1.Namespace
	if err := p.env.Client.Get(ctx, client.ObjectKey{Name: p.hcp.Namespace}, &namespace); err != nil {
		return components.Input{}, fmt.Errorf("read the plane's namespace: %w", err)
	}
	network, err := p.network.get(ctx)
	return components.Input{Scheme: p.env.Client.Scheme(), Plane: resolved, Fleet: p.fleet, RunAs: pod.AssignedIn(&namespace), Network: network}, err
}

// byAssignedUser wakes a plane whose namespace gets another. OpenShift assigns the first just after it is made.
func (q *queue) byAssignedUser() handler.Funcs {
	return handler.Funcs{UpdateFunc: func(_ context.Context, e event.UpdateEvent, to requests) {
		if pod.AssignedIn(e.ObjectOld.(*corev1.Namespace)) != pod.AssignedIn(e.ObjectNew.(*corev1.Namespace)) {
			q.add(to, e.ObjectNew.GetName())
		}
	}}
}
