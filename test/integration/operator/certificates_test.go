package operator

import (
	"io"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/pki"
)

func (n *tenant) certificates(g Gomega) v1alpha1.CertificatesStatus {
	hcp := &v1alpha1.HostedControlPlane{ObjectMeta: n.meta(n.hcp.Name)}
	g.Expect(n.get(hcp)).To(Succeed())
	return hcp.Status.Certificates
}

func (n *tenant) secret(name string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: n.meta(name)}
	n.Expect(n.get(secret)).To(Succeed())
	return secret
}

func TestCertificates(t *testing.T) {
	address := freeAddress(t)
	operator := startOperator(t, "--metrics-bind-address="+address)
	metrics := func(g Gomega) string {
		resp, err := http.Get("http://" + address + "/metrics") //nolint:noctx // loopback, and the server answers or refuses at once
		g.Expect(err).NotTo(HaveOccurred())
		defer func() { _ = resp.Body.Close() }()
		body, err := io.ReadAll(resp.Body)
		g.Expect(err).NotTo(HaveOccurred())
		return string(body)
	}

	t.Run("a user's Secret is awaited, rotated to, and never written", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.hcp.Spec.DeletionPolicy = v1alpha1.DeleteData
		n.hcp.Spec.Certificates.Authorities = []v1alpha1.SuppliedAuthority{{Name: "etcd-signer", SecretName: "company"}}
		n.create()
		n.Eventually(n.condition(v1alpha1.ConditionValidConfiguration)).Should(MatchRegexp("^False AuthorityUnusable: .*Secret company .*does not exist"))
		theirs := &corev1.Secret{ObjectMeta: n.meta("company"), Type: corev1.SecretTypeTLS}
		rekey := func() {
			pair, err := pki.NewAuthority("company", time.Now())
			n.Expect(err).NotTo(HaveOccurred())
			theirs.Data = map[string][]byte{"tls.crt": pair.Cert, "tls.key": pair.Key}
		}
		// The operator would find each change at its next poll.
		touch := func() {
			n.edit(func(hcp *v1alpha1.HostedControlPlane) {
				metav1.SetMetaDataAnnotation(&hcp.ObjectMeta, "touch", time.Now().String())
			})
		}
		rekey()
		n.Expect(kube.Create(n.ctx, theirs)).To(Succeed())
		touch()
		n.Eventually(n.certificates).Should(HaveField("Authorities", ContainElement(HaveField("SecretName", "company"))))
		n.Expect(n.secret("etcd-signer").Data["ca.crt"]).To(Equal(theirs.Data["tls.crt"]))
		n.Eventually(metrics).Should(And(
			MatchRegexp(`shardplane_authority_expiration_timestamp_seconds{authority="etcd-signer",namespace="%s",plane="demo"} \d\.\d+e\+09`, n.ns),
			MatchRegexp(`shardplane_certificate_expiration_timestamp_seconds{namespace="%s",plane="demo"} \d\.\d+e\+09`, n.ns)))

		rekey()
		n.Expect(kube.Update(n.ctx, theirs)).To(Succeed())
		touch()
		n.Eventually(n.certificates).Should(HaveField("Authorities", ContainElement(HaveField("Rotation", And(Not(BeNil()),
			HaveField("Phase", v1alpha1.RotationTrustBoth), HaveField("Message", ContainSubstring("the instances of etcd")))))))
		n.Expect(n.secret("etcd-signer-next").Data["ca.crt"]).To(Equal(theirs.Data["tls.crt"]))

		n.delete()
		n.Expect(n.objects(n)).NotTo(Or(HaveKey(HavePrefix("ConfigMap/")), HaveKey(And(HavePrefix("Secret/"), Not(Equal("Secret/company"))))))
		n.Expect(n.secret("company").ResourceVersion).To(Equal(theirs.ResourceVersion))
		n.Expect(operator.writesTo(n.ns)).NotTo(ContainElement(HaveSuffix("/company")))
		n.Eventually(metrics).ShouldNot(ContainSubstring(`namespace="` + n.ns))
	})

	t.Run("a deleted authority is rotated", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.founded()
		lost, leaf := n.secret("etcd-leases-peer-signer"), n.secret("etcd-leases-peer-tls")
		n.Expect(kube.Delete(n.ctx, lost)).To(Succeed())
		n.Eventually(n.certificates).Should(HaveField("Authorities", ContainElement(And(
			HaveField("Name", lost.Name), HaveField("Rotation", Not(BeNil()))))))
		trust := &corev1.ConfigMap{ObjectMeta: n.meta("etcd-leases-trust")}
		n.Expect(n.get(trust)).To(Succeed())
		n.Expect(trust.Data["peer-ca.crt"]).To(And(
			ContainSubstring(string(lost.Data["ca.crt"])), ContainSubstring(string(n.secret(lost.Name + "-next").Data["ca.crt"]))))
		n.Expect(n.secret(leaf.Name).Data).To(Equal(leaf.Data))
	})

	t.Run("an idle plane renews by the clock", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.hcp.Spec.Certificates.LeafLifetime = &metav1.Duration{Duration: time.Hour}
		n.founded()
		root, leaf := n.secret("front-proxy-signer"), n.secret("front-proxy-client-tls")
		signer, err := pki.ParseAuthority(pki.KeyPair{Cert: root.Data["ca.crt"], Key: root.Data["ca.key"]})
		n.Expect(err).NotTo(HaveOccurred())
		due := time.Now().Add(4 * time.Second).Truncate(time.Second)
		aged, err := signer.Issue(pki.Request{CommonName: "front-proxy-client", Client: true, Lifetime: time.Hour}, due.Add(-40*time.Minute))
		n.Expect(err).NotTo(HaveOccurred())
		leaf.Data = map[string][]byte{"tls.crt": aged.Cert, "tls.key": aged.Key}
		n.Expect(kube.Update(n.ctx, leaf)).To(Succeed())
		n.Eventually(func() (pki.Leaf, error) { return pki.ParseLeaf(n.secret(leaf.Name).Data["tls.crt"]) }).
			Should(HaveField("NotAfter", BeTemporally(">=", due.Add(time.Hour))))
	})

	t.Run("bad settings are refused", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.hcp.Spec.Certificates.LeafLifetime = &metav1.Duration{Duration: time.Minute}
		n.hcp.Spec.Certificates.Authorities = []v1alpha1.SuppliedAuthority{{Name: "root-ca", SecretName: "one"}, {Name: "etcd-client-signer", SecretName: "one"}}
		n.Expect(kube.Create(n.ctx, n.hcp.DeepCopy())).To(MatchError(And(ContainSubstring("must be from 1h"), ContainSubstring("a Secret of its own"))))
		n.hcp.Spec.Certificates = v1alpha1.Certificates{Authorities: n.hcp.Spec.Certificates.Authorities[1:]}
		n.create()
		n.Eventually(n.condition(v1alpha1.ConditionValidConfiguration)).Should(MatchRegexp(`^False InvalidSpec: .*authorities\[0\].name.*"etcd-events-peer-signer"`))
	})
}
