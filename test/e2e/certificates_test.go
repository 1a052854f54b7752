//go:build e2e

package e2e

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/support/pki"
)

// TestCertificates has a plane with three of everything. Either step can run alone.
func TestCertificates(t *testing.T) {
	if testing.Short() {
		t.Skip("it restarts every pod several times")
	}
	newHosted(t, "testdata/rotation.yaml").live(t, []step{
		{name: "rotates every authority though the operator dies", run: rotatesEveryAuthority},
		{name: "comes back after its leaves expired", run: outlivesItsLeaves},
	})
}

const rotationTimeout = 15 * time.Minute

func (p *hosted) savedRecord(g Gomega) *record.Record {
	rec, err := p.store().LoadRecord(p.ctx)
	g.Expect(err).NotTo(HaveOccurred())
	return rec.Record
}

func (p *hosted) authorityIDs(g Gomega) map[string]string {
	ids := map[string]string{}
	for _, a := range p.current(g).Status.Certificates.Authorities {
		ids[a.Name] = a.ID
	}
	return ids
}

func (p *hosted) secretData(g Gomega, name, key string) []byte {
	var secret corev1.Secret
	g.Expect(kube.Get(p.ctx, p.key(name), &secret)).To(Succeed())
	return secret.Data[key]
}

func (p *hosted) adminLogin(g Gomega) []byte {
	return p.secretData(g, credentials.Admin.Name, credentials.KubeconfigFile)
}

func (p *hosted) tryLogin(kubeconfig []byte) error {
	api, _, err := p.connect(kubeconfig)
	if err == nil {
		_, err = api.CoreV1().Namespaces().Get(p.ctx, guestNamespace, metav1.GetOptions{})
	}
	return err
}

// scrapeAny needs one member to serve the scraper, as another may be restarting.
func (p *hosted) scrapeAny(g Gomega) (err error) {
	scraper := p.identity(g, "etcd-metrics-client-tls", "etcd-client", "etcd-ca", "ca.crt")
	for _, m := range p.etcd(g, edited).Members {
		if _, err = p.fetch(scraper, strings.TrimSuffix(m.ClientURL, "2379")+"2381/metrics"); err == nil {
			break
		}
	}
	return err
}

// rotateUnderKills runs the CLI, and kills the operator whenever the record shows one of three
// authorities at a new step: the users', one that is cross-signed, and one that goes to a user's Secret.
func (p *hosted) rotateUnderKills(g *WithT, killed map[string]bool, flag string) (output string) {
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		var out []byte
		out, err = shardplane(p.ctx, "rotate", p.hcp.Name, "-n", p.ns, flag, "--timeout", rotationTimeout.String())
		output = string(out)
	}()
	for ended := false; !ended; {
		select {
		case <-done:
			ended = true
		case <-time.After(closely):
		}
		var news []string
		trust := p.savedRecord(g).Trust
		for _, name := range []string{plane.RootCA, plane.EtcdSigner, "etcd-leases-peer-signer"} {
			if r := trust.Rotation(name); r.Step != "" && !killed[name+" "+string(r.Step)] {
				news = append(news, name+" "+string(r.Step))
				killed[name+" "+string(r.Step)] = true
			}
		}
		if len(news) > 0 {
			p.t.Logf("%s: killing the operator at %q", time.Now().Format(time.TimeOnly), news)
			p.killOperator(g)
			g.Eventually(p.scrapeAny).WithPolling(closely).Should(Succeed())
		}
	}
	g.Expect(err).NotTo(HaveOccurred())
	return output
}

func rotatesEveryAuthority(g *WithT, p *hosted) {
	p.given(g)
	before, oldLogin := p.authorityIDs(g), p.adminLogin(g)
	oldClient, oldPeer := p.leasesIdentities(g)
	pair, err := pki.NewAuthority("theirs", time.Now())
	g.Expect(err).NotTo(HaveOccurred())
	theirs := &corev1.Secret{ObjectMeta: p.meta("theirs"), Type: corev1.SecretTypeTLS, Data: map[string][]byte{"tls.crt": pair.Cert, "tls.key": pair.Key}}
	g.Expect(kube.Create(p.ctx, theirs)).To(Succeed())

	p.judged(g, func() {
		killed := map[string]bool{}
		p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
			spec.Certificates.Authorities = []v1alpha1.SuppliedAuthority{{Name: "etcd-leases-peer-signer", SecretName: theirs.Name}}
		})
		g.Eventually(p.condition(v1alpha1.ConditionProgressing)).WithPolling(closely).Should(HavePrefix("True"))
		g.Expect(p.rotateUnderKills(g, killed, "--all")).To(ContainSubstring("root-ca: both are trusted"))
		g.Eventually(p.condition(v1alpha1.ConditionProgressing)).Should(HavePrefix("True AwaitingConfirmation"))
		waitingLogin := p.adminLogin(g)
		g.Expect(p.tryLogin(oldLogin)).To(Succeed())
		g.Expect(p.tryLogin(waitingLogin)).To(Succeed())
		g.Expect(p.rotateUnderKills(g, killed, "--confirm")).To(HavePrefix("root-ca: now "))

		for _, at := range []record.RotationStep{record.TrustBoth, record.Offer, record.Await, record.Reissue, record.DropOld} {
			g.Expect(killed).To(HaveKey(fmt.Sprint(plane.RootCA, " ", at)))
		}
		g.Expect(killed).To(And(HaveKey("etcd-signer TrustBoth"), HaveKey("etcd-signer DropOld"), HaveKey("etcd-leases-peer-signer Reissue")))
		g.Expect(before).To(HaveLen(8))
		g.Expect(alike(before, p.authorityIDs(g))).To(BeEmpty())
		g.Expect(p.secretData(g, "etcd-leases-peer-signer", "ca.crt")).To(Equal(pair.Cert))

		g.Expect(p.tryLogin(waitingLogin)).To(Succeed())
		g.Expect(p.tryLogin(oldLogin)).To(MatchError(ContainSubstring("unknown authority")))
		g.Expect(p.tryLogin(withTrustOf(g, oldLogin, waitingLogin))).To(MatchError(apierrors.IsUnauthorized, "unauthorized"))
		newClient, newPeer := p.leasesIdentities(g)
		oldClient.RootCAs, oldPeer.RootCAs = newClient.RootCAs, newPeer.RootCAs
		p.expectRefused(g, oldClient, p.leasesURL(2379, "/version"))
		p.expectRefused(g, oldPeer, p.leasesURL(2380, "/version"))
		p.expectOnlyPresentAuthoritiesPublished(g)
	})
}

func (p *hosted) leasesIdentities(g Gomega) (apiserver, peer *tls.Config) {
	return p.identity(g, "etcd-client-tls", "etcd-client", "etcd-ca", "ca.crt"), p.identity(g, "etcd-leases-peer-tls", "peer", "etcd-leases-trust", "peer-ca.crt")
}

func (p *hosted) expectOnlyPresentAuthoritiesPublished(g *WithT) {
	root, frontProxy := string(p.secretData(g, plane.RootCA, "ca.crt")), string(p.secretData(g, plane.FrontProxySigner, "ca.crt"))
	maps := p.api(g).CoreV1().ConfigMaps(metav1.NamespaceSystem)
	g.Expect(maps.Get(p.ctx, "extension-apiserver-authentication", metav1.GetOptions{})).To(HaveField("Data",
		And(HaveKeyWithValue("client-ca-file", root), HaveKeyWithValue("requestheader-client-ca-file", frontProxy))))
	g.Eventually(maps.Get).WithArguments(p.ctx, "kube-root-ca.crt", metav1.GetOptions{}).Should(HaveField("Data", HaveKeyWithValue("ca.crt", root)))
}

// withTrustOf returns one kubeconfig's certificate with another's bundle.
func withTrustOf(g Gomega, login, trusting []byte) []byte {
	config, err := clientcmd.Load(login)
	g.Expect(err).NotTo(HaveOccurred())
	other, err := clientcmd.Load(trusting)
	g.Expect(err).NotTo(HaveOccurred())
	config.Clusters = other.Clusters
	mixed, err := clientcmd.Write(*config)
	g.Expect(err).NotTo(HaveOccurred())
	return mixed
}

// outlivesItsLeaves starts every pod on expired certificates, as after a long power cut, before the operator acts.
func outlivesItsLeaves(g *WithT, p *hosted) {
	p.given(g)
	before := p.authorityIDs(g)
	g.Expect(leases.write(p.ctx, p.api(g), "from-before")).To(Succeed())
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.PausedUntil = "true" })
	g.Eventually(p.condition(v1alpha1.ConditionProgressing)).Should(HavePrefix("False Paused"))

	hcp := p.current(g)
	hcp.Spec.Certificates.LeafLifetime = &metav1.Duration{Duration: time.Minute}
	past, errs := plane.Resolve(hcp, p.savedRecord(g))
	g.Expect(errs).To(BeEmpty())
	g.Expect(credentials.Sync(p.ctx, p.store(), past, plane.APIServerURL(p.ns), time.Now().Add(-10*time.Minute))).Error().NotTo(HaveOccurred())
	old := p.pod(g, "etcd-0").UID
	containers.allow(deaths.LostLeases, deaths.Allowance{Process: "kube-apiserver|wait-for-etcd"})
	g.Expect(kube.DeleteAllOf(p.ctx, &corev1.Pod{}, client.InNamespace(p.ns), client.GracePeriodSeconds(1))).To(Succeed())
	g.Eventually(func(g Gomega) {
		pod := p.pod(g, "etcd-0")
		g.Expect(pod.UID).NotTo(Equal(old))
		g.Expect(pod.Status.Phase).To(Equal(corev1.PodRunning))
		// Without a quorum, only the peers' port gets as far as showing a certificate.
		_, peer := p.leasesIdentities(g)
		g.Expect(p.fetch(peer, p.leasesURL(2380, "/version"))).Error().To(MatchError(ContainSubstring("has expired")))
		g.Expect(p.condition(v1alpha1.ConditionAvailable)(g)).To(HavePrefix("False"))
	}).Should(Succeed())

	began := time.Now()
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.PausedUntil = "" })
	p.awaitComplete(g)
	p.t.Logf("settled %s after the operator came back", time.Since(began).Round(time.Second))
	g.Expect(p.authorityIDs(g)).To(Equal(before))
	g.Expect(leases.stored(p.ctx, p.api(g))).To(HaveKey("from-before"))
	// Only a controller manager that has the new certificate gives a namespace its account.
	api := p.api(g).CoreV1()
	g.Expect(api.Namespaces().Create(p.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "after"}}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	g.Eventually(api.ServiceAccounts("after").Get).WithArguments(p.ctx, "default", metav1.GetOptions{}).ShouldNot(BeNil())
}
