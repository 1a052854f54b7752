package local_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	. "github.com/onsi/gomega"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"
)

// exposed is reserved for documentation. It is only ever compared: all clients dial loopback.
const exposedHost, exposed = "192.0.2.10", "192.0.2.10:7443"

var joinCommand = regexp.MustCompile(`^kubeadm join (\S+) --token (\w{6}\.\w{16}) --discovery-token-ca-cert-hash (sha256:\w{64})\n$`)

func (p *plane) invite(more ...string) (address, token, hash string) {
	p.t.Helper()
	printed := p.run(append([]string{"join-command"}, more...)...)
	words := joinCommand.FindStringSubmatch(printed)
	p.Expect(words).NotTo(BeNil(), printed)
	return words[1], words[2], words[3]
}

// expectDiscovery checks cluster-info as a machine does that has only the command.
func (p *plane) expectDiscovery(token, hash string) {
	p.t.Helper()
	info, err := kubernetes.NewForConfigOrDie(p.bearer("")).CoreV1().ConfigMaps(metav1.NamespacePublic).Get(p.ctx(), "cluster-info", metav1.GetOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	id, secret, _ := strings.Cut(token, ".")
	header, encoded, _ := strings.Cut(info.Data["jws-kubeconfig-"+id], "..")
	signature, err := base64.RawURLEncoding.DecodeString(encoded)
	p.Expect(err).NotTo(HaveOccurred())
	kubeconfig := []byte(info.Data["kubeconfig"])
	p.Expect(jwt.SigningMethodHS256.Verify(header+"."+base64.RawURLEncoding.EncodeToString(kubeconfig), signature, []byte(secret))).To(Succeed())

	config, err := clientcmd.Load(kubeconfig)
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(config.Clusters).To(ConsistOf(And(HaveField("Server", "https://"+exposed), HaveField("CertificateAuthorityData", p.config().CAData))))
	authorities, err := certutil.ParseCertsPEM(p.config().CAData)
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(hash).To(Equal(fmt.Sprintf("sha256:%x", sha256.Sum256(authorities[0].RawSubjectPublicKeyInfo))))
}

// nodeCertificate asks for one as a kubelet does, and returns a client that has it.
func (p *plane) nodeCertificate(asker *rest.Config, node string) *rest.Config {
	p.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	p.Expect(err).NotTo(HaveOccurred())
	request, err := certutil.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}, nil, nil)
	p.Expect(err).NotTo(HaveOccurred())
	api, config := kubernetes.NewForConfigOrDie(asker), p.bearer("")
	name, uid, err := csr.RequestCertificateWithContext(p.ctx(), api, request, "", certificatesv1.KubeAPIServerClientKubeletSignerName, nil,
		[]certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth}, key)
	p.Expect(err).NotTo(HaveOccurred())
	config.CertData, err = csr.WaitForCertificate(p.ctx(), api, name, uid)
	p.Expect(err).NotTo(HaveOccurred())
	config.KeyData, err = keyutil.MarshalPrivateKeyToPEM(key)
	p.Expect(err).NotTo(HaveOccurred())
	return config
}

func TestAPlaneIsReadyForWorkers(t *testing.T) {
	t.Parallel()
	p, get := planeOf(t), metav1.GetOptions{}
	p.edit("    - cidr: 10.96.0.0/16\n", `    - cidr: 10.96.0.0/16
    - cidr: fd00:10:96::/112
    clusterNetwork: [{cidr: 10.244.0.0/16, hostPrefix: 26}, {cidr: "fd00:10:244::/56"}]
`)
	p.say("exposure: {host: " + exposedHost + `, port: 7443, extraNames: [api.plane.test, "*.apps.test", "2001:db8::1"]}`)
	p.up()
	address, token, hash := p.invite()
	_, brief, _ := p.invite("--ttl=20s")
	expiry := time.Now().Add(20 * time.Second)
	p.Expect(p.refusalOf(p.bearer(brief))).To(Succeed())

	p.step("a machine joins", func(p *plane) {
		p.Expect(address).To(Equal(exposed))
		p.expectDiscovery(token, hash)
		joiner := p.bearer(token)
		p.Expect(p.whoIs(joiner)).To(Equal("system:bootstrap:" + token[:6]))
		api := kubernetes.NewForConfigOrDie(joiner).CoreV1()
		p.Expect(api.ConfigMaps(metav1.NamespaceSystem).Get(p.ctx(), "kubeadm-config", get)).To(HaveField("Data", HaveKeyWithValue("ClusterConfiguration",
			And(ContainSubstring("\ncontrolPlaneEndpoint: %s\n", exposed),
				ContainSubstring("\n  serviceSubnet: 10.96.0.0/16,fd00:10:96::/112\n"), ContainSubstring("\n  podSubnet: 10.244.0.0/16,fd00:10:244::/56\n")))))
		p.Expect(api.ConfigMaps(metav1.NamespaceSystem).Get(p.ctx(), "kubelet-config", get)).To(HaveField("Data", HaveKeyWithValue("kubelet", ContainSubstring("\nclusterDNS:\n- 10.96.0.10\n"))))
		_, err := api.Secrets(metav1.NamespaceSystem).List(p.ctx(), metav1.ListOptions{})
		p.Expect(err).To(Satisfy(apierrors.IsForbidden))

		node := p.nodeCertificate(p.nodeCertificate(joiner, "one"), "one") // the second is a renewal
		p.Expect(p.whoIs(node)).To(Equal("system:node:one"))
		nodes := kubernetes.NewForConfigOrDie(node).CoreV1().Nodes()
		p.Expect(nodes.Create(p.ctx(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "one"}}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		p.Eventually(nodes.Get).WithArguments(p.ctx(), "one", get).Should(HaveField("Spec.PodCIDRs", []string{"10.244.0.0/26", "fd00:10:244::/64"}))
	})

	p.step("the certificate has every name", func(p *plane) {
		config := p.config()
		for _, config.ServerName = range []string{exposedHost, "api.plane.test", "any.apps.test", "2001:db8::1", "10.96.0.1", "fd00:10:96::1", "kubernetes.default.svc"} {
			p.Expect(p.refusalOf(config)).To(Succeed(), config.ServerName)
		}
		config.ServerName = "other.plane.test"
		p.Expect(p.refusalOf(config)).To(MatchError(ContainSubstring("certificate is valid for")))
	})

	p.step("a Service gets an address of each family", func(p *plane) {
		service := nodePortService("both", 0)
		service.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
		p.Expect(p.api().CoreV1().Services(namespace).Create(p.ctx(), service, metav1.CreateOptions{})).
			To(HaveField("Spec.ClusterIPs", HaveExactElements(HavePrefix("10.96."), HavePrefix("fd00:10:96::"))))
	})

	p.step("the kubernetes Service follows the exposure", func(p *plane) {
		expectEndpoint := func(host string) {
			p.t.Helper()
			p.Expect(p.api().DiscoveryV1().EndpointSlices(namespace).List(p.ctx(), metav1.ListOptions{LabelSelector: "kubernetes.io/service-name=kubernetes"})).
				To(HaveField("Items", ConsistOf(And(
					HaveField("Endpoints", ConsistOf(HaveField("Addresses", []string{host}))), HaveField("Ports", ConsistOf(HaveField("Port", HaveValue(BeEquivalentTo(7443))))),
				))))
		}
		expectEndpoint(exposedHost)
		const moved = "192.0.2.11"
		p.edit(exposedHost, moved)
		p.up()
		expectEndpoint(moved)
		config := p.config()
		config.ServerName = moved
		p.Eventually(p.refusalOf).WithArguments(config).Should(Succeed())
		address, _, _ := p.invite()
		p.Expect(address).To(Equal(moved + ":7443"))
	})

	p.step("add-ons", (*plane).tryAddOns)

	p.step("a token expires", func(p *plane) {
		time.Sleep(time.Until(expiry))
		p.Eventually(p.refusalOf).WithArguments(p.bearer(brief)).Should(Satisfy(apierrors.IsUnauthorized))
		p.Expect(p.refusalOf(p.bearer(token))).To(Succeed())
	})
}
