package credentials_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
)

const peerSigner = "etcd-peer-signer"

// theirs is an authority as another tool makes it.
type theirs struct {
	cert  *x509.Certificate
	key   crypto.Signer
	files credentials.Files
}

func (w *world) ecdsaKey() crypto.Signer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.Expect(err).NotTo(HaveOccurred())
	return key
}

// theirAuthority lasts 90 days. It is self-signed if parent is nil.
func (w *world) theirAuthority(name string, key crypto.Signer, parent *theirs, changes ...func(*x509.Certificate)) *theirs {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: w.now.Add(-time.Minute), NotAfter: w.now.AddDate(0, 0, 90),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true,
	}
	for _, change := range changes {
		change(template)
	}
	if parent == nil {
		parent = &theirs{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.cert, key.Public(), parent.key)
	w.Expect(err).NotTo(HaveOccurred())
	cert, err := x509.ParseCertificate(der)
	w.Expect(err).NotTo(HaveOccurred())
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	w.Expect(err).NotTo(HaveOccurred())
	return &theirs{cert: cert, key: key, files: credentials.Files{
		"tls.crt": slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), parent.files["tls.crt"]),
		"tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}}
}

func (w *world) supply(authority string, files credentials.Files) {
	list, entry := &w.plane.Spec.Certificates.Authorities, v1alpha1.SuppliedAuthority{Name: authority, SecretName: "our-" + authority}
	if !slices.Contains(*list, entry) {
		*list = append(*list, entry)
	}
	w.store.theirs[entry.SecretName] = files
}

func TestSuppliedAuthoritiesOfEveryKindOfKey(t *testing.T) {
	w := newWorld(t)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	w.Expect(err).NotTo(HaveOccurred())
	_, edKey, err := ed25519.GenerateKey(rand.Reader)
	w.Expect(err).NotTo(HaveOccurred())
	company := w.theirAuthority("company", w.ecdsaKey(), nil)
	noSubCAs := func(c *x509.Certificate) { c.MaxPathLenZero = true }
	all := map[string]*theirs{
		plane.RootCA:     w.theirAuthority("rsa", rsaKey, company, noSubCAs),
		plane.EtcdSigner: w.theirAuthority("ed25519", edKey, company, noSubCAs),
		peerSigner:       w.theirAuthority("ecdsa", w.ecdsaKey(), company, noSubCAs),
	}
	for name, a := range all {
		if name != plane.EtcdSigner { // PKCS #1 and SEC 1
			a.files["tls.key"], err = keyutil.MarshalPrivateKeyToPEM(a.key)
			w.Expect(err).NotTo(HaveOccurred())
		}
		w.supply(name, a.files)
	}
	w.start().settle()
	w.Expect(w.state.Troubles(nil)).To(BeEmpty())
	w.Expect(w.state.Status(nil, w.observed()).EarliestLeaf.ExpirationTime.Time).To(BeTemporally("==", company.cert.NotAfter), "no leaf outlives its authority")

	set, api, etcd := w.state.Set, dir.APIServer(w.plane), dir.Etcd(w.plane.Shards[0])
	w.Expect(accepts(company.files["tls.crt"], file(set, api.Serving.Cert), file(set, api.Serving.Key), w.now)).To(Succeed(), "leaves carry the chain")
	w.Expect(accepts(file(set, etcd.Server.CA), file(set, etcd.Peer.Cert), file(set, etcd.Peer.Key), w.now)).NotTo(Succeed(), "siblings stay apart")
	w.Expect(certutil.ParseCertsPEM(file(set, dir.ControllerManager().CACert))).To(HaveLen(1), "kube-controller-manager refuses a chain")

	before := w.state.Set
	w.plane.Spec.Certificates.Authorities = nil
	w.finish()
	w.expectGone(before, plane.RootCA, plane.EtcdSigner, peerSigner)
}

func TestSuppliedAuthorityRotatesWithItsKey(t *testing.T) {
	w := newWorld(t).start()
	for _, restarts := range []int{2, 5} { // only an authority of ours cross-signs its successor
		before := w.state.Set
		a := w.theirAuthority("the same name", w.ecdsaKey(), nil)
		w.supply(peerSigner, a.files)
		w.finish()
		w.expectGone(before, peerSigner)
		w.Expect(w.status(peerSigner).ExpirationTime.Time).To(BeTemporally("==", a.cert.NotAfter))
		w.Expect(w.restarts()).To(HaveKeyWithValue("etcd-0", restarts))
	}

	w.ask("1", peerSigner)
	w.settle()
	w.Expect(w.status(peerSigner).Request).To(And(HaveField("Phase", v1alpha1.RequestFailed), HaveField("Message", ContainSubstring("our-etcd-peer-signer"))))
}

func TestRenewalOfASuppliedAuthorityWithTheSameKeyIsOneRestart(t *testing.T) {
	w := newWorld(t)
	key := w.ecdsaKey()
	w.supply(peerSigner, w.theirAuthority("theirs", key, nil).files)
	w.start()
	w.now = w.now.AddDate(0, 0, 80)
	w.settle()
	w.Expect(w.state.Troubles(nil)).To(ConsistOf(HaveField("Message", HaveSuffix("renew Secret our-etcd-peer-signer"))))
	renewed := w.theirAuthority("theirs", key, nil)
	w.supply(peerSigner, renewed.files)
	w.settle()
	w.Expect(w.state.Troubles(nil)).To(BeEmpty())
	w.Expect(w.plane.Record.Trust.Rotations).To(BeEmpty())
	w.Expect(w.restarts()).To(Equal(map[string]int{"etcd-0": 1, "etcd-1": 1}))
	w.Expect(w.state.Status(nil, w.observed()).EarliestLeaf.ExpirationTime.Time).To(BeTemporally("==", renewed.cert.NotAfter))
}

func TestUnusableSecretChangesNothing(t *testing.T) {
	w := newWorld(t)
	taken := w.theirAuthority("taken", w.ecdsaKey(), nil)
	w.supply(plane.EtcdMetricsSigner, taken.files)
	w.start()
	before := w.state.Set
	with := func(change func(*x509.Certificate)) credentials.Files {
		return w.theirAuthority("theirs", w.ecdsaKey(), nil, change).files
	}
	other := before["etcd-events-peer-signer"]
	for _, c := range []struct {
		files credentials.Files
		want  string
	}{
		{nil, "it does not exist"},
		{credentials.Files{"tls.crt": taken.files["tls.crt"]}, "it needs the keys tls.crt and tls.key"},
		{credentials.Files{"tls.crt": []byte("x"), "tls.key": []byte("x")}, "failed to find any PEM"},
		{credentials.Files{"tls.crt": taken.files["tls.crt"], "tls.key": other["ca.key"]}, "private key does not match"},
		{with(func(c *x509.Certificate) { c.IsCA = false }), "not an authority's"},
		{with(func(c *x509.Certificate) { c.NotAfter = w.now.Add(-time.Second) }), "it expired at"},
		{with(func(c *x509.Certificate) { c.NotBefore = w.now.Add(time.Hour) }), "not valid until"},
		{with(func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageDigitalSignature }), "cannot sign etcd-peer-tls"},
		{with(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} }), "cannot sign etcd-peer-tls"},
		{with(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.com"} }), "cannot sign etcd-peer-tls"},
		{credentials.Files{"tls.crt": other["ca.crt"], "tls.key": other["ca.key"]}, "the key of etcd-events-peer-signer"},
		{w.theirAuthority("renamed", taken.key, nil).files, "the key of etcd-metrics-signer"},
		{w.theirAuthority("child", w.ecdsaKey(), &theirs{cert: taken.cert, key: taken.key}).files, "the key of etcd-metrics-signer"},
	} {
		w.supply(peerSigner, c.files)
		w.settle()
		w.Expect(w.state.Troubles(nil)).To(ConsistOf(HaveField("Message", And(ContainSubstring("Secret our-etcd-peer-signer"), ContainSubstring(c.want)))))
		w.Expect(w.state.Set).To(Equal(before))
	}
}

func TestNewPlaneWaitsForItsSecret(t *testing.T) {
	w := newWorld(t)
	w.supply(peerSigner, nil)
	w.Expect(w.sync()).To(BeAssignableToTypeOf(&credentials.UnusableError{}))
	w.Expect(w.store.items).NotTo(HaveKey(plane.RootCA))
	w.plane.Spec.Certificates.Authorities[0].SecretName = "root-ca-next"
	w.Expect(w.sync()).To(MatchError(ContainSubstring("one of Shardplane's own")))
}

func TestRotationIsCalledOffIfItsSecretGoesBeforeAnythingTrustsIt(t *testing.T) {
	w := newWorld(t).start()
	before := w.state.Set
	w.supply(peerSigner, w.theirAuthority("theirs", w.ecdsaKey(), nil).files)
	w.Expect(w.sync()).To(Succeed())
	w.Expect(w.state.Advance(&w.plane.Record.Trust, nil, w.observed())).To(HaveLen(1))
	w.Expect(w.sync()).To(Succeed())
	w.supply(peerSigner, nil)
	w.finish()
	w.Expect(w.store.items).To(Equal(before))
}

func TestSuccessorThatAgesDuringARotation(t *testing.T) {
	for name, cure := range map[string]func(*world, crypto.Signer){
		"renewed": func(w *world, key crypto.Signer) { w.supply(plane.RootCA, w.theirAuthority("theirs", key, nil).files) },
		"rekeyed": func(w *world, _ crypto.Signer) {
			w.supply(plane.RootCA, w.theirAuthority("theirs", w.ecdsaKey(), nil).files)
		},
		"withdrawn": func(w *world, _ crypto.Signer) { w.plane.Spec.Certificates.Authorities = nil },
	} {
		w := newWorld(t).start()
		old, key := w.state.Set[plane.RootCA], w.ecdsaKey()
		w.supply(plane.RootCA, w.theirAuthority("theirs", key, nil).files)
		w.settle()
		w.now = w.now.AddDate(0, 0, 80)
		w.settle()
		w.Expect(w.state.Troubles(nil)).To(ConsistOf(HaveField("Message", HavePrefix("the successor of authority root-ca ends"))))

		w.now = w.now.AddDate(0, 0, 20)
		w.annotations[v1alpha1.ConfirmRotationAnnotation] = w.status(plane.RootCA).Rotation.Confirmation
		w.start().settle()
		w.Expect(w.status(plane.RootCA).Rotation.Message).To(HavePrefix("the new authority has expired"))
		w.Expect(w.state.Set[plane.RootCA]).To(Equal(old))
		admin := pairIn(credentials.Admin.Name)
		w.Expect(accepts(old["ca.crt"], file(w.state.Set, admin.Cert), file(w.state.Set, admin.Key), w.now)).To(Succeed(), "clients are back under the old one")

		delete(w.annotations, v1alpha1.ConfirmRotationAnnotation)
		cure(w, key)
		clear(w.verified)
		w.finish()
		w.Expect(w.state.Troubles(nil)).To(BeEmpty(), name)
		w.Expect(w.status(plane.RootCA).ExpirationTime.Time).To(BeTemporally(">", w.now.AddDate(0, 0, 89)), name)
	}
}
