//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/testutil/testrouter"
	"github.com/shardplane/shardplane/support/shard"
)

// Only the workers' name server knows these.
const (
	workersOwnName = "node2.rack.test"
	routedName     = "api.rack.test"
)

// TestWorkers makes a whole cluster of a plane and a machine that the plane cannot dial. Any step can run alone.
func TestWorkers(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	p := newHosted(t, "testdata/workers.yaml")
	s := newSite(t, p)
	p.live(t, []step{
		s.step("is joined by kubeadm", s.joinsByKubeadm),
		s.step("runs a pod that reaches the kubernetes Service", s.podReachesAPI),
		s.step("cannot dial the worker", s.directPathIsBlocked),
		s.step("reaches it through Konnectivity", s.expectTunnel),
		s.step("moves Leases and Pods", s.movesLeasesAndPods),
		s.step("restarts the apiserver", s.restartsAPIServer),
		s.step("upgrades in order", s.upgrades),
		s.step("gets a host name and a relay", s.getsHostName),
		s.step("says when workers cannot run the relay", s.reportsRelay),
		s.step("gets three of each server", s.getsThreeServers),
		s.step("is joined through a router that goes by name", s.goesByName),
		s.step("is joined through Traefik", s.goesThroughTraefik),
	})
}

func (s *site) joinsByKubeadm(g *WithT, p *hosted) {
	s.givenNode(g, p)
	api := p.api(g)
	podCIDR, err := netip.ParsePrefix(p.worker(g, api).Spec.PodCIDR)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(podCIDR.Addr()).To(Satisfy(netip.MustParsePrefix(p.hcp.Spec.Networking.ClusterNetwork[0].CIDR).Contains))
	g.Expect(onWorker(p.ctx, "kubectl", "--kubeconfig=/etc/kubernetes/kubelet.conf", "auth", "whoami", "--output=jsonpath={.status.userInfo.username}")).
		To(Equal("system:node:" + workerName))
}

func (s *site) podReachesAPI(g *WithT, p *hosted) {
	s.givenPod(g, p)
	service := netip.MustParsePrefix(p.hcp.Spec.Networking.ServiceNetwork[0].CIDR).Addr().Next()
	g.Eventually(s.kubectl, time.Minute).WithArguments(p.ctx, "exec", workloadName, "--", "/programs/workload", "whoami").
		Should(Equal(service.String() + " system:serviceaccount:default:default"))
}

// alone is a shard of one member on a volume.
func alone(name string, kinds ...string) v1alpha1.ManagedEtcdShard {
	s := apart(name, kinds...)
	s.Replicas = 1
	return s
}

// addShards returns once the move has ended.
func (p *hosted) addShards(g *WithT, shards ...v1alpha1.ManagedEtcdShard) {
	managed := p.hcp.Spec.Etcd.Managed
	managed.Shards = append(managed.Shards, shards...)
	p.edit(g, withShards(managed.Shards...))
	p.t.Log(status.DescribeMove(new(p.awaitMove(g, v1alpha1.MoveSucceeded))))
	p.awaitSettled(g)
}

func (s *site) movesLeasesAndPods(g *WithT, p *hosted) {
	s.givenPod(g, p)
	p.undisturbed(g, func() { p.addShards(g, leasesAlone(), alone("pods", "pods")) })
	for home, key := range map[string]string{"leases": "/registry/leases/kube-node-lease/" + workerName, "pods": "/registry/pods/default/" + workloadName} {
		g.Expect(countKeys(p.ctx, p.etcd(g, home), 0, key)).To(BeEquivalentTo(1), key)
		g.Expect(countKeys(p.ctx, p.etcd(g, shard.Default), 0, key)).To(BeZero(), key)
	}
	s.expectTunnel(g, p)
	s.podReachesAPI(g, p)
}

func (s *site) restartsAPIServer(g *WithT, p *hosted) {
	s.givenPod(g, p)
	before := p.uids(g, "kube-apiserver")
	p.undisturbed(g, func() {
		g.Expect(p.rolloutCommand("restart", "--component", "kube-apiserver")).To(ContainSubstring("Complete"))
		g.Eventually(func(g Gomega) []string { return alike(before, p.uids(g, "kube-apiserver")) }).Should(BeEmpty())
	})
	s.expectTunnel(g, p)
	s.podReachesAPI(g, p)
}

// backends are the addresses behind the kubernetes Service.
func (p *hosted) backends(g Gomega, api kubernetes.Interface) (addresses []string) {
	list, err := api.DiscoveryV1().EndpointSlices(guestNamespace).List(p.ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=kubernetes"})
	g.Expect(err).NotTo(HaveOccurred())
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			addresses = append(addresses, endpoint.Addresses...)
		}
	}
	return addresses
}

// getsHostName keeps the address in the certificate, because the kubelet goes on dialling it.
func (s *site) getsHostName(g *WithT, p *hosted) {
	s.givenPod(g, p)
	api := p.api(g)
	g.Expect(p.backends(g, api)).To(ConsistOf(s.entrance.String()))
	g.Expect(p.addOnPods(g, api, "shardplane-relay")).To(BeEmpty())
	p.undisturbed(g, func() {
		p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
			spec.Exposure.Host, spec.Exposure.ExtraNames = workersOwnName, []string{s.entrance.String()}
		})
		g.Eventually(p.current).Should(HaveField("Status.Endpoint", HavePrefix("https://"+workersOwnName+":")))
		p.awaitSettled(g)
		p.awaitAddOn(g, api, "shardplane-relay")
		g.Eventually(p.backends).WithArguments(api).Should(ConsistOf(addressOf(g, p.worker(g, api)).String()))
		// Until kube-proxy has followed, the pod would pass without the relay.
		firewall := map[bool]string{true: "iptables-save", false: "ip6tables-save"}[s.entrance.Is4()]
		g.Eventually(onWorker).WithArguments(p.ctx, firewall, "-t", "nat").ShouldNot(MatchRegexp(`--to-destination \[?%s\]?:`, s.entrance))
	})
	s.podReachesAPI(g, p)
	s.expectTunnel(g, p)
}

// reportsRelay has the worker fail to pull its image, as there is no registry.
func (s *site) reportsRelay(g *WithT, p *hosted) {
	s.givenNode(g, p)
	const private = "registry.invalid/shardplane:private"
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.Exposure.Host, spec.Exposure.ExtraNames, spec.Images.Relay = workersOwnName, []string{s.entrance.String()}, private
	})
	cause := "shardplane-relay on node " + workerName + " cannot pull " + private
	g.Eventually(p.condition(v1alpha1.ConditionAddOnsFailing)).Should(And(HavePrefix("True PodsCannotRun"), ContainSubstring(cause)))
	g.Expect(shardplane(p.ctx, "status", p.hcp.Name, "-n", p.ns)).To(ContainSubstring(cause))
	p.awaitSettled(g)

	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Images.Relay = "" })
	g.Eventually(p.current).ShouldNot(HaveField("Status.Conditions", ContainElement(HaveField("Type", v1alpha1.ConditionAddOnsFailing))))
	p.awaitAddOn(g, p.api(g), "shardplane-relay")
}

// getsThreeServers shows that whichever of Konnectivity's servers an apiserver picks has the agent.
func (s *site) getsThreeServers(g *WithT, p *hosted) {
	s.givenPod(g, p)
	p.undisturbed(g, func() {
		p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
			spec.ControllerAvailabilityPolicy = v1alpha1.HighlyAvailable
		})
		p.awaitSettled(g)
	})
	g.Eventually(p.pods).WithArguments("konnectivity-server").Should(HaveLen(3))
	g.Eventually(s.kubectl).WithArguments(p.ctx, "exec", workloadName, "--", "hostname").WithPolling(closely).MustPassRepeatedly(15).Should(Equal(workloadName))
	s.expectTunnel(g, p)
}

// joinsAgain shows that what kubeadm reads has followed the plane's version and endpoint.
func (s *site) joinsAgain(g *WithT, p *hosted) {
	s.givenPod(g, p)
	cluster(g, "power-off", workerName)
	api := p.api(g).CoreV1()
	g.Expect(api.Nodes().Delete(p.ctx, workerName, metav1.DeleteOptions{})).To(Succeed())
	for _, namespace := range []string{guestNamespace, metav1.NamespaceSystem} {
		g.Expect(api.Pods(namespace).DeleteCollection(p.ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{})).To(Succeed())
	}
	s.join(g, p)
	s.podReachesAPI(g, p)
	s.expectTunnel(g, p)
}

// goesByName plays the ingress controller. The node port goes, so the worker joins anew.
func (s *site) goesByName(g *WithT, p *hosted) {
	s.givenPod(g, p)
	port := testrouter.Start(p.t, s.entrance.String(), p.ingressBackend)
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.Exposure = &v1alpha1.Exposure{Type: v1alpha1.ExposeIngress, Entrance: v1alpha1.Entrance{Host: routedName, Port: int32(port)}}
	})
	p.confirmIngresses(g, s.entrance.String())
	s.joinsThroughRouter(g, p, port)
}

// confirmIngresses writes their status, as a controller would.
func (p *hosted) confirmIngresses(g Gomega, address string) {
	g.Eventually(p.condition(v1alpha1.ConditionExposed)).Should(HavePrefix("False " + v1alpha1.ReasonRouteUnconfirmed))
	var ingresses networkingv1.IngressList
	g.Expect(kube.List(p.ctx, &ingresses, client.InNamespace(p.ns))).To(Succeed())
	for _, ingress := range ingresses.Items {
		ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: address}}
		g.Expect(kube.Status().Update(p.ctx, &ingress)).To(Succeed())
	}
}

func (s *site) joinsThroughRouter(g *WithT, p *hosted, port uint16) {
	g.Eventually(p.condition(v1alpha1.ConditionExposed)).Should(And(HavePrefix("True"), ContainSubstring("%s:%d", routedName, port)))
	p.awaitSettled(g)
	server := "https://" + netip.AddrPortFrom(s.entrance, port).String()
	g.Expect(s.kubectl(p.ctx, "config", "set-cluster", p.hcp.Name, "--tls-server-name="+routedName, "--server="+server)).To(ContainSubstring("set"))
	s.joinsAgain(g, p)
}

// ingressBackend returns the address of the Service that an Ingress has for a host, if one has.
func (p *hosted) ingressBackend(host string) string {
	var list networkingv1.IngressList
	_ = kube.List(p.ctx, &list, client.InNamespace(p.ns)) // the client tries again
	for _, ingress := range list.Items {
		var service corev1.Service
		rule := ingress.Spec.Rules[0]
		if to := rule.HTTP.Paths[0].Backend.Service; rule.Host == host && kube.Get(p.ctx, p.key(to.Name), &service) == nil {
			return net.JoinHostPort(service.Spec.ClusterIP, fmt.Sprint(to.Port.Number))
		}
	}
	return ""
}
