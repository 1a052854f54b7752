//go:build e2e

package e2e

import (
	"net"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// TestLoadBalancer plays the cloud, by writing the Services' status. Nothing dials the addresses
// that it hands out: clients go through the Service, and check the certificate against them.
func TestLoadBalancer(t *testing.T) {
	if testing.Short() {
		t.Skip("it restarts the apiserver several times")
	}
	p := newHosted(t, "testdata/small.yaml")
	p.create(NewWithT(t), func(spec *v1alpha1.HostedControlPlaneSpec) {
		// The class keeps a real cloud's controller away.
		spec.Exposure = &v1alpha1.Exposure{Type: v1alpha1.ExposeLoadBalancer, ClassName: "e2e.test/by-hand"}
	})
	p.live(t, []step{
		{name: "says what it waits for", run: waitsForAnAddress},
		{name: "takes a host name", run: func(g *WithT, p *hosted) { p.followsBalancer(g, "first.cloud.test") }},
		{name: "follows a change", run: func(g *WithT, p *hosted) { p.followsBalancer(g, "second.cloud.test") }},
	})
}

func waitsForAnAddress(g *WithT, p *hosted) {
	g.Eventually(p.condition(v1alpha1.ConditionExposed)).Should(And(HavePrefix("False"), ContainSubstring("load balancer"), ContainSubstring("kube-apiserver")))
	p.t.Log(p.condition(v1alpha1.ConditionExposed)(g))
	g.Expect(p.current(g).Status.Endpoint).To(BeEmpty())
}

func (p *hosted) followsBalancer(g *WithT, host string) {
	for name, hostname := range map[string]string{"kube-apiserver": host, "konnectivity-server": "tunnel." + host} {
		g.Eventually(func(g Gomega) {
			var service corev1.Service
			g.Expect(kube.Get(p.ctx, p.key(name), &service)).To(Succeed())
			service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: hostname}}
			g.Expect(kube.Status().Update(p.ctx, &service)).To(Succeed())
		}).Should(Succeed())
	}
	endpoint, began := "https://"+net.JoinHostPort(host, "6443"), time.Now()
	g.Eventually(func(g Gomega) {
		g.Expect(p.current(g).Status.Endpoint).To(Equal(endpoint))
		g.Expect(p.condition(v1alpha1.ConditionExposed)(g)).To(HavePrefix("True"))
	}).Should(Succeed())
	p.t.Logf("Exposed after %s", time.Since(began).Round(time.Second))

	kubeconfig, err := shardplane(p.ctx, "kubeconfig", p.hcp.Name, "-n", p.ns)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(clientcmd.RESTConfigFromKubeConfig(kubeconfig)).To(And(HaveField("Host", endpoint), HaveField("ServerName", ""), HaveField("Insecure", false)))
	g.Expect(p.tryLogin(kubeconfig)).To(Succeed(), "the certificate has the name once the plane says that it is exposed")

	p.awaitSettled(g)
	api := p.api(g)
	g.Eventually(api.CoreV1().ConfigMaps(metav1.NamespacePublic).Get).WithArguments(p.ctx, "cluster-info", metav1.GetOptions{}).
		Should(HaveField("Data", HaveKeyWithValue("kubeconfig", WithTransform(func(text string) (*clientcmdapi.Config, error) { return clientcmd.Load([]byte(text)) },
			HaveField("Clusters", ConsistOf(HaveField("Server", endpoint)))))))
	g.Eventually(api.AppsV1().DaemonSets(metav1.NamespaceSystem).Get).WithArguments(p.ctx, "konnectivity-agent", metav1.GetOptions{}).
		Should(HaveField("Spec.Template.Spec.Containers", ContainElement(HaveField("Args", ContainElement(HaveSuffix("=tunnel."+host))))))
	g.Expect(shardplane(p.ctx, "join-command", p.hcp.Name, "-n", p.ns)).To(HavePrefix("kubeadm join " + host + ":6443 "))
}
