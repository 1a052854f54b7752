package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
)

// fleetHere returns the fleet's settings, with the user that the plane's namespace has been assigned.
func (p *pass) fleetHere(ctx context.Context) (pod.Fleet, error) {
	var namespace corev1.Namespace
	if err := p.env.Client.Get(ctx, client.ObjectKey{Name: p.hcp.Namespace}, &namespace); err != nil {
		return pod.Fleet{}, fmt.Errorf("read the plane's namespace: %w", err)
	}
	fleet := p.fleet
	fleet.RunAs = pod.AssignedIn(&namespace)
	return fleet, nil
}

// byAssignedUser wakes a plane whose namespace gets another. OpenShift assigns the first just after it is made.
func (q *queue) byAssignedUser() handler.Funcs {
	return handler.Funcs{UpdateFunc: func(_ context.Context, e event.UpdateEvent, to requests) {
		if pod.AssignedIn(e.ObjectOld.(*corev1.Namespace)) != pod.AssignedIn(e.ObjectNew.(*corev1.Namespace)) {
			q.add(to, e.ObjectNew.GetName())
		}
	}}
}
