package plane_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
)

func tunnelAnnotations(ofAPI map[string]string) map[string]string {
	exposure := &v1alpha1.Exposure{Type: v1alpha1.ExposeLoadBalancer, Entrance: v1alpha1.Entrance{Annotations: ofAPI}}
	return plane.Draft(&v1alpha1.HostedControlPlane{Spec: v1alpha1.HostedControlPlaneSpec{Exposure: exposure}}).TunnelEntrance().Annotations
}

func TestTheTunnelDoesNotClaimTheAddressOfTheAPI(t *testing.T) {
	g := NewWithT(t)
	for _, key := range []string{
		"external-dns.alpha.kubernetes.io/hostname", "metallb.io/loadBalancerIPs", "kube-vip.io/loadbalancerIPs", "lbipam.cilium.io/ips",
		"service.beta.kubernetes.io/aws-load-balancer-eip-allocations", "service.beta.kubernetes.io/aws-load-balancer-name",
		"service.beta.kubernetes.io/azure-load-balancer-ipv4", "service.beta.kubernetes.io/azure-pip-name",
		"networking.gke.io/load-balancer-ip-addresses", "load-balancer.hetzner.cloud/name", "kubernetes.digitalocean.com/load-balancer-id",
	} {
		g.Expect(tunnelAnnotations(map[string]string{key: "a"})).To(BeEmpty())
	}
	for _, key := range []string{
		"metallb.io/address-pool", "service.beta.kubernetes.io/aws-load-balancer-scheme", "service.beta.kubernetes.io/aws-load-balancer-ip-address-type",
		"service.beta.kubernetes.io/azure-load-balancer-internal", "networking.gke.io/load-balancer-type",
	} {
		g.Expect(tunnelAnnotations(map[string]string{key: "a"})).To(HaveKey(key))
	}
	shared := map[string]string{"metallb.io/loadBalancerIPs": "192.0.2.1", "metallb.io/allow-shared-ip": "demo"}
	g.Expect(tunnelAnnotations(shared)).To(Equal(shared))
}
