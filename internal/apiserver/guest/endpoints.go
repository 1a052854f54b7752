package guest

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"path"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	discoveryapply "k8s.io/client-go/applyconfigurations/discovery/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/plane"
)

const kubernetesService = "kubernetes"

// backend returns the API's address, if the kubernetes Service can have it as its endpoint.
func (in Input) backend() (_ netip.AddrPort, usable bool) {
	address, err := netip.ParseAddrPort(in.Plane.Record.Addresses.API)
	return address, err == nil && address.Addr().IsGlobalUnicast() && address.Addr().Is4() == in.Plane.ServiceRange().Addr().Is4()
}

// relayArgs is nil unless a relay on each node has to stand in for an endpoint.
func (in Input) relayArgs() []string {
	p, port := in.Plane, fmt.Sprint("--listen-port=", plane.APIServerPort)
	switch _, usable := in.backend(); {
	case usable || p.Local || p.Spec.Exposure == nil:
	case !p.Relayed():
		return []string{port, "--to=" + p.Record.Addresses.API}
	case p.Record.Addresses.Relay != "":
		return []string{port, "--to=" + p.Record.Addresses.Relay, "--cacert=" + path.Join(trustDir, corev1.ServiceAccountRootCAKey)}
	}
	return nil
}

// pointService gives the kubernetes Service the API's own address, or else has it select the relays.
// kube-apiserver makes the Service, and is told to keep out of its endpoints.
func (in Input) pointService(ctx context.Context, admin *rest.Config) error {
	api, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return err
	}
	address, direct := in.backend()
	relayed := in.relayArgs() != nil
	if err = selectRelays(ctx, api, relayed); err == nil && direct {
		err = pointAt(ctx, api, address)
	}
	if err == nil && (direct || relayed) {
		err = dropOtherSlices(ctx, api, relayed)
	}
	if err != nil {
		return fmt.Errorf("the endpoints of Service %s: %w", kubernetesService, err)
	}
	return nil
}

func selectRelays(ctx context.Context, api kubernetes.Interface, relayed bool) error {
	services := api.CoreV1().Services(metav1.NamespaceDefault)
	service, err := services.Get(ctx, kubernetesService, metav1.GetOptions{})
	relays := map[string]string{"k8s-app": relayName, OwnedLabel: "true"}
	if err != nil || maps.Equal(service.Spec.Selector, relays) == relayed {
		return err
	}
	service.Spec.Selector, service.Spec.InternalTrafficPolicy = nil, new(corev1.ServiceInternalTrafficPolicyCluster)
	if relayed {
		// A pod then depends on no node but its own.
		service.Spec.Selector, service.Spec.InternalTrafficPolicy = relays, new(corev1.ServiceInternalTrafficPolicyLocal)
	}
	_, err = services.Update(ctx, service, metav1.UpdateOptions{})
	return err
}

func pointAt(ctx context.Context, api kubernetes.Interface, address netip.AddrPort) error {
	family, ip, port := discoveryv1.AddressTypeIPv6, address.Addr().String(), int32(address.Port())
	if address.Addr().Is4() {
		family = discoveryv1.AddressTypeIPv4
	}
	force := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	_, err := api.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Apply(ctx, discoveryapply.EndpointSlice(kubernetesService, metav1.NamespaceDefault).
		WithLabels(map[string]string{discoveryv1.LabelServiceName: kubernetesService}).
		WithAddressType(family).
		WithEndpoints(discoveryapply.Endpoint().WithAddresses(ip).WithConditions(discoveryapply.EndpointConditions().WithReady(true))).
		WithPorts(discoveryapply.EndpointPort().WithName("https").WithPort(port).WithProtocol(corev1.ProtocolTCP)), force)
	if err != nil {
		return err
	}
	// Many programs still find the API in these.
	_, err = api.CoreV1().Endpoints(metav1.NamespaceDefault).Apply(ctx, coreapply.Endpoints(kubernetesService, metav1.NamespaceDefault).
		WithLabels(map[string]string{discoveryv1.LabelSkipMirror: "true"}).
		WithSubsets(coreapply.EndpointSubset().
			WithAddresses(coreapply.EndpointAddress().WithIP(ip)).
			WithPorts(coreapply.EndpointPort().WithName("https").WithPort(port).WithProtocol(corev1.ProtocolTCP))), force)
	return err
}

// dropOtherSlices deletes what the other way has left. The controller keeps its slices when a selector goes.
func dropOtherSlices(ctx context.Context, api kubernetes.Interface, relayed bool) error {
	slices := api.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault)
	if relayed {
		return client.IgnoreNotFound(slices.Delete(ctx, kubernetesService, metav1.DeleteOptions{}))
	}
	return slices.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{
		LabelSelector: labels.Set{discoveryv1.LabelServiceName: kubernetesService, discoveryv1.LabelManagedBy: "endpointslice-controller.k8s.io"}.String(),
	})
}
