package pki_test

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/support/pki"
)

var (
	start   = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	request = pki.Request{CommonName: "db", Organizations: []string{"zz", "a", "mmm"}, Hosts: []string{"*.db.svc", "::1", "10.0.0.1"}, Server: true}
)

func newAuthority(g *WithT) (*pki.Authority, pki.KeyPair) {
	pair, err := pki.NewAuthority("test", start)
	g.Expect(err).NotTo(HaveOccurred())
	ca, err := pki.ParseAuthority(pair)
	g.Expect(err).NotTo(HaveOccurred())
	return ca, pair
}

func issue(g *WithT, ca *pki.Authority, now time.Time) pki.KeyPair {
	pair, err := ca.Issue(request, now)
	g.Expect(err).NotTo(HaveOccurred())
	return pair
}

func TestCertificateIsGoodOnlyForItsRequest(t *testing.T) {
	g := NewWithT(t)
	ca, caPair := newAuthority(g)
	pair := issue(g, ca, start)
	leaf, err := tls.X509KeyPair(pair.Cert, pair.Key)
	g.Expect(err).NotTo(HaveOccurred())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(caPair.Cert)
	verify := func(host string, usage x509.ExtKeyUsage) error {
		_, err := leaf.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: start.Add(-time.Minute), KeyUsages: []x509.ExtKeyUsage{usage}})
		return err
	}
	g.Expect(verify("db-0.db.svc", x509.ExtKeyUsageServerAuth)).To(Succeed())
	g.Expect(verify("::1", x509.ExtKeyUsageServerAuth)).To(Succeed())
	g.Expect(verify("other.svc", x509.ExtKeyUsageServerAuth)).NotTo(Succeed())
	g.Expect(verify("", x509.ExtKeyUsageClientAuth)).NotTo(Succeed())
	g.Expect(ca.Issue(pki.Request{CommonName: "anything"}, start)).Error().To(MatchError(ContainSubstring("neither a server nor a client")))
}

func TestSatisfies(t *testing.T) {
	g := NewWithT(t)
	ca, _ := newAuthority(g)
	stranger, _ := newAuthority(g)
	pair := issue(g, ca, start)
	g.Expect(ca.Satisfies(pair, request, start.AddDate(0, 7, 0))).To(BeTrue())
	g.Expect(ca.Satisfies(pair, request, start.AddDate(0, 9, 0))).To(BeFalse(), "it is in its last third")
	g.Expect(stranger.Satisfies(pair, request, start)).To(BeFalse())
	g.Expect(ca.Satisfies(pki.KeyPair{Cert: pair.Cert, Key: issue(g, ca, start).Key}, request, start)).To(BeFalse())
	for _, change := range []func(*pki.Request){
		func(r *pki.Request) { r.CommonName = "other" },
		func(r *pki.Request) { r.Organizations = nil },
		func(r *pki.Request) { r.Hosts = r.Hosts[1:] },
		func(r *pki.Request) { r.Hosts = r.Hosts[:2] },
		func(r *pki.Request) { r.Client = true },
	} {
		changed := request
		change(&changed)
		g.Expect(ca.Satisfies(pair, changed, start)).To(BeFalse(), "%+v", changed)
	}
}

func TestEndOfTheAuthority(t *testing.T) {
	g := NewWithT(t)
	ca, _ := newAuthority(g)
	last := issue(g, ca, start.AddDate(9, 6, 0))
	g.Expect(ca.Satisfies(last, request, start.AddDate(9, 11, 0))).To(BeTrue(), "a new one would end no later")
	g.Expect(ca.Issue(request, start.AddDate(10, 1, 0))).Error().To(MatchError(ContainSubstring("expired on 2039-12-30")))
}

func TestParseAuthorityRefusesOthers(t *testing.T) {
	g := NewWithT(t)
	ca, one := newAuthority(g)
	_, two := newAuthority(g)
	for _, pair := range []pki.KeyPair{{}, {Cert: one.Cert, Key: two.Key}, issue(g, ca, start)} {
		g.Expect(pki.ParseAuthority(pair)).Error().To(HaveOccurred())
	}
}
