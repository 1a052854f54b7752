//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// neighbourhood is the test's own servers in the test cluster, as HOST:PORT.
type neighbourhood struct {
	namespace                  string
	pod, service, node, public string
	// api is the test cluster's own.
	api string
}

var (
	// A webhook is https, and no server here has a certificate that the apiserver trusts.
	reached = MatchError(MatchRegexp("x509: |HTTP response to HTTPS client|does not look like a TLS handshake"))
	shutOut = MatchError(MatchRegexp("connection refused|i/o timeout|deadline exceeded"))
)

// TestEgress aims the apiserver as a tenant can.
func TestEgress(t *testing.T) {
	g, p := NewWithT(t), newHosted(t, "testdata/small.yaml")
	n := newNeighbourhood(t)
	p.create(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.NodeSelector = map[string]string{corev1.LabelHostname: "node1"} // no other has a route to the public address
	})
	p.live(t, []step{
		{name: "reaches public addresses and no others", run: func(g *WithT, p *hosted) {
			p.awaitSettled(g)
			api := p.api(g)
			g.Expect(p.callWebhook(g, api, n.public)).To(reached)
			for _, address := range []string{n.pod, n.service, n.node, n.api} {
				g.Expect(p.callWebhook(g, api, address)).To(shutOut, address)
			}
			g.Expect(p.proxyTo(g, api, n.pod)).To(ContainSubstring("error trying to reach service"))
		}},
		{name: "lets a member reach only the management cluster's API", run: func(g *WithT, p *hosted) {
			g.Expect(p.beside(g, "etcd-0", probes(n.api, n.pod, n.node, n.public))).To(Equal("open\nshut\nshut\nshut\n"))
		}},
		{name: "opens what the spec allows, and no more", run: func(g *WithT, p *hosted) {
			node, api := netip.MustParseAddrPort(n.node), p.api(g)
			p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
				spec.Egress = v1alpha1.Egress{Internet: new(false), Allow: []v1alpha1.EgressDestination{
					{InNamespace: n.namespace},
					{CIDR: netip.PrefixFrom(node.Addr(), node.Addr().BitLen()).String(), Ports: []int32{int32(node.Port())}},
				}}
			})
			for _, address := range []string{n.pod, n.service, n.node} {
				g.Eventually(p.callWebhook).WithArguments(api, address).Should(reached, address)
			}
			g.Expect(p.proxyTo(g, api, n.pod)).To(Equal("neighbour\n"))
			g.Eventually(p.callWebhook).WithArguments(api, n.public).Should(shutOut)
			g.Expect(p.callWebhook(g, api, n.api)).To(shutOut)
		}},
	})
}

func newNeighbourhood(t *testing.T) neighbourhood {
	t.Helper()
	g, ctx := NewWithT(t), t.Context()
	g.Expect(os.Getenv("E2E_CLUSTER")).NotTo(BeEmpty(), "this test gives a node an address, so it needs the cluster of hack/cluster")
	var node corev1.Node
	g.Expect(kube.Get(ctx, client.ObjectKey{Name: "node1"}, &node)).To(Succeed())
	// These ranges are for documentation, so the policy counts them as public.
	private, public := addressOf(g, &node), netip.MustParseAddr("203.0.113.10")
	if private.Is6() {
		public = netip.MustParseAddr("2001:db8::10")
	}
	execute(ctx, g, "ip", "address", "add", public.String(), "dev", "lo")
	t.Cleanup(func() {
		execute(context.Background(), g, "ip", "address", "delete", netip.PrefixFrom(public, public.BitLen()).String(), "dev", "lo")
	})
	n := neighbourhood{namespace: newNamespace(t), node: serveOn(t, private), public: serveOn(t, public), api: netip.AddrPortFrom(private, 6443).String()}

	pod := restrictedPod(n.namespace, "neighbour", corev1.Container{
		Image: busybox, Command: []string{"sh", "-c", "echo neighbour >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"},
	})
	pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
	service := &corev1.Service{ObjectMeta: pod.ObjectMeta, Spec: corev1.ServiceSpec{Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: 8080}}}}
	g.Expect(kube.Create(ctx, service)).To(Succeed())
	g.Eventually(func() error { return kube.Create(ctx, pod) }).Should(Succeed()) // once the namespace has its account
	g.Eventually(func(g Gomega) corev1.Pod {
		g.Expect(kube.Get(ctx, client.ObjectKeyFromObject(pod), pod)).To(Succeed())
		return *pod
	}).Should(Satisfy(isReady))
	n.pod, n.service = net.JoinHostPort(pod.Status.PodIP, "8080"), net.JoinHostPort(service.Spec.ClusterIP, "8080")
	return n
}

func serveOn(t *testing.T, address netip.Addr) string {
	t.Helper()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, 0)))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.NotFoundHandler()}}
	server.Start()
	t.Cleanup(server.Close)
	return listener.Addr().String()
}

// callWebhook returns how a write fails that a webhook at the address is to judge.
func (p *hosted) callWebhook(g Gomega, api kubernetes.Interface, address string) (failure error) {
	name := metav1.ObjectMeta{Name: rand.String(8)}
	name.Labels = map[string]string{"webhook": name.Name}
	hook := configMapWebhook(name.Name, admissionv1.WebhookClientConfig{URL: new("https://" + address)})
	g.Expect(api.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(p.ctx, hook, metav1.CreateOptions{})).Error().To(Succeed())
	g.Eventually(func() error {
		_, failure = api.CoreV1().ConfigMaps(guestNamespace).Create(p.ctx, &corev1.ConfigMap{ObjectMeta: name}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return failure
	}, time.Minute, closely).Should(MatchError(ContainSubstring("failed calling webhook")))
	return failure
}

// proxyTo gets a page from the address, by way of a Node that claims to have it.
func (p *hosted) proxyTo(g Gomega, api kubernetes.Interface, address string) string {
	to := netip.MustParseAddrPort(address)
	node, err := api.CoreV1().Nodes().Create(p.ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "made-up-"},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: to.Addr().String()}}},
	}, metav1.CreateOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	body, _ := api.CoreV1().RESTClient().Get().AbsPath(fmt.Sprintf("/api/v1/nodes/http:%s:%d/proxy/", node.Name, to.Port())).DoRaw(p.ctx)
	return string(body) // that of a failure says why
}

// probes is a script that prints "open" or "shut" for each HOST:PORT.
func probes(addresses ...string) (script string) {
	for _, address := range addresses {
		host, port, _ := net.SplitHostPort(address)
		script += fmt.Sprintf("if busybox nc -w 2 %s %s -e true 2>/dev/null; then echo open; else echo shut; fi\n", host, port)
	}
	return script
}
