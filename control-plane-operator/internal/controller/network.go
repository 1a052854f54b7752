package controller

import (
	"context"
	"fmt"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/egress"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podruntime"
	"github.com/shardplane/shardplane/internal/failpoint"
)

// networkRefresh also gathers the nodes that come together into one change of every plane.
const networkRefresh = time.Minute

// managementNetwork holds the addresses that were last read, for all planes.
type managementNetwork struct {
	cached, live client.Reader

	mu    sync.Mutex
	known *egress.Network
}

func (m *managementNetwork) get(ctx context.Context) (egress.Network, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known == nil {
		network, err := m.read(ctx)
		if err != nil {
			return network, err
		}
		m.known = &network
	}
	return *m.known, nil
}

func (m *managementNetwork) refresh(ctx context.Context) (changed bool, _ error) {
	network, err := m.read(ctx)
	if err != nil {
		return false, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	changed, m.known = m.known != nil && !m.known.Equal(network), &network
	return changed, nil
}

func (m *managementNetwork) read(ctx context.Context) (egress.Network, error) {
	var api discoveryv1.EndpointSlice
	if err := m.live.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}, &api); client.IgnoreNotFound(err) != nil {
		return egress.Network{}, fmt.Errorf("read the addresses of the management cluster's API: %w", err)
	}
	var services networkingv1.ServiceCIDRList
	if err := m.live.List(ctx, &services); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) { // Kubernetes 1.32 has none
		return egress.Network{}, fmt.Errorf("read the ranges of the management cluster's Services: %w", err)
	}
	nodes, err := podruntime.CachedNodes(ctx, m.cached)
	if err != nil {
		return egress.Network{}, err
	}
	return egress.NetworkOf(&api, services.Items, nodes), nil
}

// followNetwork wakes every plane when the addresses have changed, until ctx ends.
func (r *reconciler) followNetwork(ctx context.Context, to requests) error {
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		changed, err := r.network.refresh(ctx)
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "egress policies stay as they are")
		}
		if changed {
			for _, plane := range r.planesWhere(ctx, func(*v1alpha1.HostedControlPlane) bool { return true }) {
				to.Add(plane)
			}
		}
	}, failpoint.Period(networkRefresh))
	return nil
}
