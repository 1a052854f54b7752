package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
)

// byAssignedUser wakes a plane whose namespace gets another. OpenShift assigns the first just after it is made.
func (q *queue) byAssignedUser() handler.Funcs {
	return handler.Funcs{UpdateFunc: func(_ context.Context, e event.UpdateEvent, to requests) {
		if pod.AssignedIn(e.ObjectOld.(*corev1.Namespace)) != pod.AssignedIn(e.ObjectNew.(*corev1.Namespace)) {
			q.add(to, e.ObjectNew.GetName())
		}
	}}
}
