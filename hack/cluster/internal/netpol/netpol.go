// Package netpol enforces NetworkPolicy on one node, with kube-router's policy
// controller. That needs only iptables and ipset, where kube-network-policies
// needs the nftables queue, which small kernels lack.
package netpol

import (
	"context"
	"fmt"
	"net/netip"
	"sync"

	router "github.com/cloudnativelabs/kube-router/v2/pkg/controllers/netpol"
	"github.com/cloudnativelabs/kube-router/v2/pkg/healthcheck"
	"github.com/cloudnativelabs/kube-router/v2/pkg/options"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// Chain is an iptables chain that exists once Enforce is at work.
const Chain = "KUBE-ROUTER-FORWARD"

// Enforce keeps the firewall of this network namespace in step with the cluster's
// policies until ctx ends.
func Enforce(ctx context.Context, client kubernetes.Interface, node string, services netip.Prefix) error {
	settings := options.NewKubeRouterConfig()
	settings.HostnameOverride = node
	settings.ClusterIPCIDRs = []string{services.String()}
	settings.EnableIPv4 = services.Addr().Is4()
	settings.EnableIPv6 = services.Addr().Is6()
	iptables, ipsets, err := router.NewIPTablesHandlers(settings)
	if err != nil {
		return fmt.Errorf("find iptables and ipset: %w", err)
	}
	if settings.EnableIPv6 {
		if ipsets[corev1.IPv6Protocol], err = newIPv6Sets(); err != nil {
			return err
		}
	}

	pods := watch(ctx, client.CoreV1().RESTClient(), "pods", &corev1.Pod{})
	namespaces := watch(ctx, client.CoreV1().RESTClient(), "namespaces", &corev1.Namespace{})
	policies := watch(ctx, client.NetworkingV1().RESTClient(), "networkpolicies", &networkingv1.NetworkPolicy{})
	controller, err := router.NewNetworkPolicyController(client, settings, pods, policies, namespaces, &sync.Mutex{}, iptables, ipsets)
	if err != nil {
		return fmt.Errorf("create the policy controller: %w", err)
	}
	for informer, handler := range map[cache.SharedIndexInformer]cache.ResourceEventHandler{
		pods:       controller.PodEventHandler,
		namespaces: controller.NamespaceEventHandler,
		policies:   controller.NetworkPolicyEventHandler,
	} {
		if _, err := informer.AddEventHandler(handler); err != nil {
			return err
		}
	}

	heartbeats := make(chan *healthcheck.ControllerHeartbeat)
	go func() {
		for {
			select {
			case <-heartbeats: // The controller stalls unless somebody listens.
			case <-ctx.Done():
				return
			}
		}
	}()
	var workers sync.WaitGroup
	workers.Add(1) // Run marks itself done.
	controller.Run(heartbeats, ctx.Done(), &workers)
	return ctx.Err()
}

// watch returns an informer that has caught up.
func watch(ctx context.Context, api cache.Getter, resource string, kind runtime.Object) cache.SharedIndexInformer {
	source := cache.NewListWatchFromClient(api, resource, corev1.NamespaceAll, fields.Everything())
	informer := cache.NewSharedIndexInformer(source, kind, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return informer
}
