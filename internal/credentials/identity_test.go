package credentials_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/support/pki"
)

func newClientSigner(g Gomega, now time.Time) credentials.ClientSigner {
	pair, err := pki.NewAuthority("root-ca", now)
	g.Expect(err).NotTo(HaveOccurred())
	return credentials.ClientSigner{KeyPair: pair, Trust: pair.Cert}
}

func publicPEM(g Gomega, key any) string {
	der, err := x509.MarshalPKIXPublicKey(key)
	g.Expect(err).NotTo(HaveOccurred())
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

func TestARequestIsAnsweredOrRefusedByField(t *testing.T) {
	g, now := NewWithT(t), time.Now().Truncate(time.Second)
	signer := newClientSigner(g, now)
	key, private, err := pki.NewKey()
	g.Expect(err).NotTo(HaveOccurred())
	weak, err := rsa.GenerateKey(rand.Reader, 1024)
	g.Expect(err).NotTo(HaveOccurred())
	good := v1alpha1.KubeconfigRequestSpec{
		Identity: v1alpha1.Identity{User: "Zoë", Groups: []string{"b", "a"}}, ExpirationSeconds: 90, PublicKey: publicPEM(g, key.Public()),
	}

	answer, err := signer.Answer(good, now)
	g.Expect(answer.ExpirationTime.Time, err).To(BeTemporally("==", now.Add(90*time.Second)))
	pair, err := tls.X509KeyPair([]byte(answer.Certificate), private)
	g.Expect(pair.Leaf, err).To(And(
		HaveField("Subject.CommonName", "Zoë"), HaveField("Subject.Organization", ConsistOf("a", "b")),
		HaveField("IsCA", false), HaveField("ExtKeyUsage", ConsistOf(x509.ExtKeyUsageClientAuth))))

	for refusal, edit := range map[string]func(*v1alpha1.KubeconfigRequestSpec){
		"spec.groups.*system:masters":  func(r *v1alpha1.KubeconfigRequestSpec) { r.Groups = []string{"a", "system:masters"} },
		"spec.user.*system:node":       func(r *v1alpha1.KubeconfigRequestSpec) { r.User = "system:node:a" },
		"spec.user.*kubelet-client":    func(r *v1alpha1.KubeconfigRequestSpec) { r.User = credentials.KubeletClientName },
		"spec.user.*cannot be printed": func(r *v1alpha1.KubeconfigRequestSpec) { r.User = "a\nb" },
		"publicKey: it is a private":   func(r *v1alpha1.KubeconfigRequestSpec) { r.PublicKey = string(private) },
		"publicKey.*2048 bits":         func(r *v1alpha1.KubeconfigRequestSpec) { r.PublicKey = publicPEM(g, weak.Public()) },
		"publicKey.*in PEM":            func(r *v1alpha1.KubeconfigRequestSpec) { r.PublicKey = "ssh-ed25519 AAAA" },
	} {
		request := good
		edit(&request)
		g.Expect(signer.Answer(request, now)).Error().To(MatchError(MatchRegexp(refusal)))
	}
}

func TestALoginIsRenewedWhenItIsDueOrItsAuthorityChanges(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	signer, successor := newClientSigner(g, now), newClientSigner(g, now)
	login := credentials.Login{Identity: v1alpha1.Identity{User: "ccm"}, Name: "demo", Server: "https://demo", Lifetime: 3 * time.Hour}
	first, err := signer.Renew(nil, login, now)
	g.Expect(err).NotTo(HaveOccurred())
	renewed := Not(HaveKeyWithValue("tls.crt", first["tls.crt"]))

	g.Expect(signer.Renew(first, login, now.Add(119*time.Minute))).To(Equal(first))
	g.Expect(signer.Renew(first, login, now.Add(121*time.Minute))).To(renewed)
	g.Expect(successor.Renew(first, login, now)).To(renewed)

	signer.Trust = slices.Concat(successor.Cert, signer.Cert)
	g.Expect(signer.Renew(first, login, now)).To(And(Not(renewed), HaveKeyWithValue("ca.crt", signer.Trust)))
	g.Expect(string(signer.Bundle())).To(Equal(string(signer.Cert) + string(successor.Cert)))
}
