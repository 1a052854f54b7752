package local_test

import (
	"crypto/tls"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// refusalOf is whoIs for a client that the plane should not know.
func (p *plane) refusalOf(config *rest.Config) error {
	_, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().Create(p.ctx(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	return err
}

// bearer is a client of this plane with nothing but a token.
func (p *plane) bearer(token string) *rest.Config {
	config := rest.AnonymousClientConfig(p.config())
	config.BearerToken = token
	return config
}

// etcdAnswers shows the default shard a certificate, whichever authorities it asks for.
func (p *plane) etcdAnswers(files etcdcluster.TLSFiles) error {
	p.t.Helper()
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	p.Expect(err).NotTo(HaveOccurred())
	cluster := p.cluster("default")
	cluster.TLS.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	// In this version, a refusal ends the handshake itself.
	cluster.TLS.MaxVersion = tls.VersionTLS12
	request, err := http.NewRequestWithContext(p.ctx(), http.MethodGet, cluster.Members[0].ClientURL+"/version", nil)
	p.Expect(err).NotTo(HaveOccurred())
	response, err := (&http.Transport{TLSClientConfig: cluster.TLS, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	p.Expect(response.StatusCode).To(Equal(http.StatusOK))
	return response.Body.Close()
}

// The two have one spec, so they differ in nothing but their keys.
func TestAPlaneRefusesAnothersCredentials(t *testing.T) {
	t.Parallel()
	p, other := planeOf(t), planeOf(t)
	other.up()
	p.up()
	p.Expect(p.whoIs(p.token(p.config()))).To(Equal(robot))

	admin, token := other.config(), other.token(other.config())
	p.Expect([]string{other.whoIs(admin), other.whoIs(token)}).To(Equal([]string{"system:admin", robot}))
	admin.Host, admin.CAData = p.config().Host, p.config().CAData
	p.Expect(p.refusalOf(admin)).To(Satisfy(apierrors.IsUnauthorized))
	p.Expect(p.refusalOf(p.bearer(token.BearerToken))).To(Satisfy(apierrors.IsUnauthorized))

	theirs := other.layout()
	for _, files := range []etcdcluster.TLSFiles{theirs.ClientFiles(theirs.Shards[0]), theirs.Dir.PKI().APIServer(theirs.Plane).Etcd} {
		p.Expect(other.etcdAnswers(files)).To(Succeed())
		p.Expect(p.etcdAnswers(files)).To(MatchError(ContainSubstring("remote error: tls: unknown certificate authority")))
	}
}
