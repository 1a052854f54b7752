package operator

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// installCRD takes one as its makers publish it, from their module.
func installCRD(t *testing.T, module, file string) {
	t.Helper()
	g := NewWithT(t)
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	g.Expect(err).NotTo(HaveOccurred())
	text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), file))
	g.Expect(err).NotTo(HaveOccurred())
	objects, err := decode(strings.NewReader(string(text)))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(client.IgnoreAlreadyExists(kube.Create(t.Context(), objects[0]))).To(Succeed())
}

func (n *tenant) expose(exposure string) {
	n.Expect(yaml.UnmarshalStrict([]byte(exposure), &n.hcp.Spec.Exposure)).To(Succeed())
}

func (n *tenant) file(g Gomega, name, key string) []byte {
	secret := &corev1.Secret{ObjectMeta: n.meta(name)}
	g.Expect(n.get(secret)).To(Succeed())
	return secret.Data[key]
}

// expectName waits until the certificate in a Secret is for a host.
func (n *tenant) expectName(secret, host string) {
	n.Eventually(func(g Gomega) error {
		chain, err := certutil.ParseCertsPEM(n.file(g, secret, corev1.TLSCertKey))
		g.Expect(err).NotTo(HaveOccurred())
		return chain[0].VerifyHostname(host)
	}).Should(Succeed())
}

func (n *tenant) expectEndpoint(host string, port int32) {
	endpoint := fmt.Sprintf("https://%s:%d", host, port)
	n.Eventually(func(g Gomega) {
		hcp := &v1alpha1.HostedControlPlane{ObjectMeta: n.meta(n.hcp.Name)}
		g.Expect(n.get(hcp)).To(Succeed())
		g.Expect(hcp.Status.Endpoint).To(Equal(endpoint))
		g.Expect(clientcmd.RESTConfigFromKubeConfig(n.file(g, "admin-kubeconfig", "kubeconfig"))).To(HaveField("Host", endpoint))
	}).Should(Succeed())
	n.expectName("kube-apiserver-tls", host)
}

func (n *tenant) service(name string) *corev1.Service {
	service := &corev1.Service{ObjectMeta: n.meta(name)}
	n.Eventually(n.get).WithArguments(service).Should(Succeed())
	return service
}

func (n *tenant) balance(name string, at ...corev1.LoadBalancerIngress) {
	service := n.service(name)
	patch := client.MergeFrom(service.DeepCopy())
	service.Status.LoadBalancer.Ingress = at
	n.Expect(kube.Status().Patch(n.ctx, service, patch)).To(Succeed())
}

func etcdClientFiles(g Gomega) map[string][]byte {
	cert, key, err := certutil.GenerateSelfSignedCertKey("etcd.test", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	return map[string][]byte{"etcd-client-ca.crt": cert, "etcd-client.crt": cert, "etcd-client.key": key}
}

// The plane's etcd is unmanaged, because then its apiservers' objects wait for no pod.
func newExposed(t *testing.T, exposure string) *tenant {
	t.Helper()
	n := newTenant(t, "unmanaged.yaml")
	n.Expect(kube.Create(n.ctx, &corev1.Secret{ObjectMeta: n.meta("etcd-client"), Data: etcdClientFiles(n)})).To(Succeed())
	n.expose(exposure)
	n.create()
	return n
}

func TestExposure(t *testing.T) {
	startOperator(t)
	exposed := v1alpha1.ConditionExposed
	entrances := map[string]int32{"kube-apiserver": 6443, "konnectivity-server": 8132, "shardplane-relay": 8133}

	t.Run("ClusterIP", func(t *testing.T) {
		n := newExposed(t, `{extraNames: [api.demo.test, "2001:db8::1"]}`)
		n.expectEndpoint(n.service("kube-apiserver").Spec.ClusterIP, 6443)
		n.expectName("kube-apiserver-tls", "api.demo.test")
		n.expectName("kube-apiserver-tls", "2001:db8::1")
	})

	t.Run("NodePort, and back to none", func(t *testing.T) {
		n := newExposed(t, "{type: NodePort, host: 192.0.2.1}")
		n.expectEndpoint("192.0.2.1", n.service("kube-apiserver").Spec.Ports[0].NodePort)
		n.expectName("konnectivity-server-tls", "192.0.2.1")
		n.Expect(n.service("konnectivity-proxy").Spec.Type).To(Equal(corev1.ServiceTypeClusterIP))

		n.edit(func(hcp *v1alpha1.HostedControlPlane) { hcp.Spec.Exposure = nil })
		n.expectEndpoint("kube-apiserver."+n.ns+".svc", 6443)
		n.Eventually(n.service).WithArguments("kube-apiserver").Should(HaveField("Spec.Type", corev1.ServiceTypeClusterIP))
		n.Eventually(n.objects).ShouldNot(HaveKey(MatchRegexp("^(Service|Deployment)/konnectivity")))
	})

	t.Run("a load balancer whose address is late, only a name, lost and changed", func(t *testing.T) {
		n := newExposed(t, "{type: LoadBalancer, port: 443, className: cloud.test/inner, sourceRanges: [192.0.2.0/24], annotations: {cloud.test/inner: 'true'}}")
		n.Eventually(n.condition(exposed)).Should(Equal("False AwaitingAddress: Service kube-apiserver waits for a load balancer to give it an address"))
		for _, name := range []string{"kube-apiserver", "konnectivity-server"} {
			n.Expect(n.service(name)).To(And(HaveField("Annotations", HaveKeyWithValue("cloud.test/inner", "true")),
				HaveField("Spec.LoadBalancerClass", HaveValue(Equal("cloud.test/inner"))), HaveField("Spec.LoadBalancerSourceRanges", ConsistOf("192.0.2.0/24"))))
		}
		n.balance("kube-apiserver", corev1.LoadBalancerIngress{Hostname: "first.cloud.test"})
		n.expectEndpoint("first.cloud.test", 443)
		n.Eventually(n.condition(exposed)).Should(ContainSubstring("Service konnectivity-server waits"))

		n.balance("kube-apiserver")
		n.Eventually(n.condition(exposed)).Should(ContainSubstring("Service kube-apiserver waits"))
		n.expectEndpoint("first.cloud.test", 443)
		n.balance("kube-apiserver", corev1.LoadBalancerIngress{IP: "192.0.2.7"})
		n.expectEndpoint("192.0.2.7", 443)
	})

	t.Run("Ingress", func(t *testing.T) {
		n := newExposed(t, "{type: Ingress, host: api.demo.test, className: nginx}")
		n.expectEndpoint("api.demo.test", 443)
		for name, host := range map[string]string{"kube-apiserver": "api.demo.test", "konnectivity-server": "api-tunnel.demo.test", "shardplane-relay": "api-relay.demo.test"} {
			ingress := &networkingv1.Ingress{ObjectMeta: n.meta(name)}
			n.Eventually(n.get).WithArguments(ingress).Should(Succeed())
			n.Expect(ingress.Annotations).To(HaveKeyWithValue("nginx.ingress.kubernetes.io/ssl-passthrough", "true"))
			n.Expect(ingress.Spec.IngressClassName).To(HaveValue(Equal("nginx")))
			n.Expect(ingress.Spec.Rules).To(ConsistOf(And(HaveField("Host", host), HaveField("HTTP.Paths", ConsistOf(
				HaveField("Backend.Service", HaveValue(And(HaveField("Name", name), HaveField("Port.Number", entrances[name])))))))))
			n.expectName(name+"-tls", host)
		}
		n.edit(func(hcp *v1alpha1.HostedControlPlane) { hcp.Spec.Exposure = &v1alpha1.Exposure{} })
		n.Eventually(n.get).WithArguments(&networkingv1.Ingress{ObjectMeta: n.meta("kube-apiserver")}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})

	t.Run("a TLSRoute, whose API comes late", func(t *testing.T) {
		n := newExposed(t, "{type: TLSRoute, host: api.demo.test, gateway: {name: edge, namespace: gateways, sectionName: tls}}")
		n.Eventually(n.condition(exposed)).Should(ContainSubstring("install Gateway API 1.5"))
		installCRD(t, "sigs.k8s.io/gateway-api", "config/crd/standard/gateway.networking.k8s.io_tlsroutes.yaml")
		for name, port := range entrances {
			route := &gatewayv1.TLSRoute{ObjectMeta: n.meta(name)}
			n.Eventually(n.get).WithArguments(route).Should(Succeed())
			n.Expect(route.Spec.ParentRefs).To(ConsistOf(And(
				HaveField("Name", BeEquivalentTo("edge")), HaveField("Namespace", HaveValue(BeEquivalentTo("gateways"))), HaveField("SectionName", HaveValue(BeEquivalentTo("tls"))))))
			n.Expect(route.Spec.Rules).To(ConsistOf(HaveField("BackendRefs", ConsistOf(And(HaveField("Name", BeEquivalentTo(name)), HaveField("Port", HaveValue(Equal(port))))))))
			n.Expect(route.Spec.Hostnames).To(HaveLen(1))
			n.expectName(name+"-tls", string(route.Spec.Hostnames[0]))
		}
		n.expectEndpoint("api.demo.test", 443)
		for _, name := range []string{"kube-apiserver", "konnectivity-server", "shardplane-relay"} {
			n.Eventually(n.condition(exposed)).Should(HavePrefix("False AwaitingAddress: TLSRoute %s has been accepted by no Gateway", name))
			route := &gatewayv1.TLSRoute{ObjectMeta: n.meta(name)}
			n.Expect(n.get(route)).To(Succeed())
			route.Status.Parents = []gatewayv1.RouteParentStatus{{ParentRef: route.Spec.ParentRefs[0], ControllerName: "edge.test/controller"}}
			meta.SetStatusCondition(&route.Status.Parents[0].Conditions, metav1.Condition{Type: "Accepted", Status: metav1.ConditionTrue, Reason: "Accepted"})
			n.Expect(kube.Status().Update(n.ctx, route)).To(Succeed())
		}
		n.Eventually(n.condition(exposed)).Should(HavePrefix("False APIServerUnavailable"))
	})

	t.Run("a Route, whose host the router picks", func(t *testing.T) {
		installCRD(t, "github.com/openshift/api", "route/v1/zz_generated.crd-manifests/routes.crd.yaml")
		n := newExposed(t, "{type: Route}")
		for name := range entrances {
			route := &routev1.Route{ObjectMeta: n.meta(name)}
			n.Eventually(n.get).WithArguments(route).Should(Succeed())
			n.Expect(route.Spec).To(And(HaveField("To.Name", name), HaveField("TLS.Termination", routev1.TLSTerminationPassthrough)))
			n.Expect(route.Annotations).To(HaveKeyWithValue("haproxy.router.openshift.io/balance", "roundrobin"))
			n.Expect(n.service(name).Spec.Ports).To(ConsistOf(HaveField("Name", route.Spec.Port.TargetPort.StrVal)))
			patch := client.MergeFrom(route.DeepCopy())
			route.Spec.Host = name + ".apps.test"
			n.Expect(kube.Patch(n.ctx, route, patch)).To(Succeed())
			n.expectName(name+"-tls", route.Spec.Host)
		}
		n.expectEndpoint("kube-apiserver.apps.test", 443)
		n.Eventually(n.condition(exposed)).Should(ContainSubstring("admitted by no router"))
	})
}
