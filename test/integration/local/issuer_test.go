package local_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func (p *plane) accountLogin() *rest.Config {
	request, err := p.api().CoreV1().ServiceAccounts(metav1.NamespaceDefault).
		CreateToken(p.ctx(), "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	return p.bearer(request.Status.Token)
}

func (p *plane) issuer() string {
	text, err := p.api().RESTClient().Get().AbsPath("/.well-known/openid-configuration").DoRaw(p.ctx())
	p.Expect(err).NotTo(HaveOccurred())
	var discovery struct{ Issuer string }
	p.Expect(json.Unmarshal(text, &discovery)).To(Succeed())
	return discovery.Issuer
}

func TestTokensOutliveAChangeOfIssuer(t *testing.T) {
	p := newPlane(t)
	p.wantShards()
	p.say("issuerURL: https://old.test")
	p.say("acceptedIssuerURLs: [https://new.test]")
	p.up()
	p.Expect(p.issuer()).To(Equal("https://old.test"))
	old := p.accountLogin()

	p.edit("issuerURL: https://old.test", "issuerURL: https://new.test")
	p.Expect(p.upFails()).To(ContainSubstring("spec.issuerURL"), "the old one must stay accepted")
	p.edit("[https://new.test]", "[https://old.test]")
	p.up()
	p.Expect(p.issuer()).To(Equal("https://new.test"))
	p.Expect(p.refusalOf(old)).To(Succeed())
	renewed := p.accountLogin()

	p.edit("[https://old.test]", "[]")
	p.up()
	p.Expect(p.refusalOf(old)).To(Satisfy(apierrors.IsUnauthorized))
	p.Expect(p.refusalOf(renewed)).To(Succeed())
}
