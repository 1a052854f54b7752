//go:build e2e

package e2e

import (
	"crypto/tls"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// TestTenants has two planes of one name and one spec, so that only their keys tell them apart.
func TestTenants(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts two planes")
	}
	g := NewWithT(t)
	ours, theirs := newHosted(t, "testdata/small.yaml"), newHosted(t, "testdata/small.yaml")
	ours.create(g)
	theirs.create(g)
	ours.awaitSettled(g)
	theirs.awaitSettled(g)
	own, foreign := ours.keyring(g), theirs.keyring(g)

	ours.live(t, []step{
		{name: "the apiserver refuses another plane's credentials", run: func(g *WithT, p *hosted) {
			g.Expect(p.whoIs(g, own.admin)).NotTo(BeEmpty())
			g.Expect(p.whoIs(g, own.token)).To(Equal("system:serviceaccount:default:robot"))
			g.Expect(theirs.whoIs(g, foreign.admin)).NotTo(BeEmpty())
			g.Expect(theirs.whoIs(g, foreign.token)).To(Equal("system:serviceaccount:default:robot"))
			for name, user := range map[string]*clientcmdapi.AuthInfo{"admin": foreign.admin, "token": foreign.token, "etcd": foreign.etcd} {
				g.Expect(p.whoIs(g, user)).Error().To(MatchError(apierrors.IsUnauthorized, "unauthorized"), name)
			}
		}},
		{name: "etcd refuses them", run: func(g *WithT, p *hosted) {
			g.Expect(p.fetch(p.showing(g, own.etcd), p.etcdURL())).To(ContainSubstring("etcdserver"))
			g.Expect(theirs.fetch(theirs.showing(g, foreign.etcd), theirs.etcdURL())).To(ContainSubstring("etcdserver"))
			p.expectRefused(g, p.showing(g, foreign.etcd), p.etcdURL())
			p.expectRefused(g, p.showing(g, foreign.admin), p.etcdURL())
		}},
	})
}

// keyring is what a plane's tenant could get hold of.
type keyring struct{ admin, token, etcd *clientcmdapi.AuthInfo }

func (p *hosted) keyring(g Gomega) keyring {
	login, err := clientcmd.Load(p.adminLogin(g))
	g.Expect(err).NotTo(HaveOccurred())
	accounts := p.api(g).CoreV1().ServiceAccounts(guestNamespace)
	g.Expect(accounts.Create(p.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "robot"}}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	token, err := accounts.CreateToken(p.ctx, "robot", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	return keyring{
		admin: login.AuthInfos[login.Contexts[login.CurrentContext].AuthInfo],
		token: &clientcmdapi.AuthInfo{Token: token.Status.Token},
		etcd: &clientcmdapi.AuthInfo{
			ClientCertificateData: p.secretData(g, "etcd-client-tls", "etcd-client.crt"), ClientKeyData: p.secretData(g, "etcd-client-tls", "etcd-client.key"),
		},
	}
}

// whoIs asks the plane's apiserver, which the client trusts, whose credentials these are.
func (p *hosted) whoIs(g Gomega, user *clientcmdapi.AuthInfo) (string, error) {
	login, err := clientcmd.Load(p.adminLogin(g))
	g.Expect(err).NotTo(HaveOccurred())
	login.AuthInfos[login.Contexts[login.CurrentContext].AuthInfo] = user
	kubeconfig, err := clientcmd.Write(*login)
	g.Expect(err).NotTo(HaveOccurred())
	api, _, err := p.connect(kubeconfig)
	g.Expect(err).NotTo(HaveOccurred())
	review, err := api.AuthenticationV1().SelfSubjectReviews().Create(p.ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return review.Status.UserInfo.Username, nil
}

// showing is a client that trusts the plane's etcd, and shows it a user's certificate.
func (p *hosted) showing(g Gomega, user *clientcmdapi.AuthInfo) *tls.Config {
	pair, err := tls.X509KeyPair(user.ClientCertificateData, user.ClientKeyData)
	g.Expect(err).NotTo(HaveOccurred())
	config := p.identity(g, "etcd-client-tls", "etcd-client", "etcd-ca", "ca.crt")
	config.Certificates[0] = pair
	return config
}

func (p *hosted) etcdURL() string {
	return fmt.Sprintf("https://etcd-0.etcd-discovery.%s.svc:2379/version", p.ns)
}
