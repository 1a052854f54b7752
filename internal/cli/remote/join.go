package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane"
)

// Admin reaches the API by port-forward, because the plane's endpoint may be open only to the workers' network.
func (p *Plane) Admin(ctx context.Context) (_ *rest.Config, hangUp func(), _ error) {
	if err := p.requests().Await(ctx, "", exposed); err != nil {
		return nil, nil, err
	}
	kubeconfig, err := p.Kubeconfig(ctx)
	if err != nil {
		return nil, nil, err
	}
	pod, err := p.servingPod(ctx)
	if err != nil {
		return nil, nil, err
	}
	return p.dial.API(kubeconfig, pod)
}

// exposed fails for all that does not come by itself in a moment.
func exposed(hcp *v1alpha1.HostedControlPlane) (bool, error) {
	switch c := meta.FindStatusCondition(hcp.Status.Conditions, v1alpha1.ConditionExposed); {
	case hcp.Spec.Exposure == nil:
		return false, errors.New("spec.exposure: the plane has none, so no machine can reach it; set it first")
	case c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == hcp.Generation:
		return true, nil
	case c != nil && c.Reason == v1alpha1.ReasonRouteUnconfirmed && c.ObservedGeneration == hcp.Generation:
		return true, nil // some controllers never say so
	case request.Standstill(hcp) != nil && request.Standstill(hcp).Phase != v1alpha1.RolloutProgressing:
		return false, fmt.Errorf("the plane is not known to be exposed: %s", request.Standstill(hcp).Message)
	case c != nil && c.ObservedGeneration == hcp.Generation && c.Reason != v1alpha1.ReasonPublishing:
		return false, fmt.Errorf("the plane is not exposed yet: %s", c.Message)
	}
	return false, nil
}

// servingPod returns a ready one of those that the apiservers' Service selects.
func (p *Plane) servingPod(ctx context.Context) (client.ObjectKey, error) {
	var service corev1.Service
	var pods corev1.PodList
	err := p.client.Get(ctx, client.ObjectKey{Namespace: p.key.Namespace, Name: plane.APIServerService}, &service)
	if err == nil {
		err = p.client.List(ctx, &pods, client.InNamespace(p.key.Namespace), client.MatchingLabels(service.Spec.Selector))
	}
	if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return podnet.Ready(&pod) }); i >= 0 {
		return client.ObjectKeyFromObject(&pods.Items[i]), nil
	}
	return client.ObjectKey{}, cmp.Or(err, errors.New("no kube-apiserver is ready; "+p.Arguments().Command("status")+" says why"))
}
