package local_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

// serve returns a TLS server's URL, and its certificate in PEM.
func (p *plane) serve(handler http.HandlerFunc) (url string, certificate []byte) {
	server := httptest.NewTLSServer(handler)
	p.t.Cleanup(server.Close)
	return server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// startAuditor takes events only with the token. heard has each as "USER VERB RESOURCE/NAME".
func (p *plane) startAuditor(token string) (url string, certificate []byte, heard func() []string) {
	var mu sync.Mutex
	var lines []string
	url, certificate = p.serve(func(w http.ResponseWriter, r *http.Request) {
		var list auditv1.EventList
		if r.Header.Get("Authorization") != "Bearer "+token || json.NewDecoder(r.Body).Decode(&list) != nil {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for _, e := range list.Items {
			lines = append(lines, fmt.Sprintf("%s %s %s/%s", e.User.Username, e.Verb, e.ObjectRef.Resource, e.ObjectRef.Name))
		}
	})
	return url, certificate, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(lines)
	}
}

// startIssuer serves OIDC discovery, and signs tokens for the user ada.
func (p *plane) startIssuer() (url string, certificate []byte, sign func(audience string) string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	p.Expect(err).NotTo(HaveOccurred())
	url, certificate = p.serve(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); r.URL.Path == "/keys" {
			_, _ = fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "alg": "RS256", "use": "sig", "e": "AQAB", "n": %q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
		} else {
			_, _ = fmt.Fprintf(w, `{"issuer": "https://%s", "jwks_uri": "https://%[1]s/keys"}`, r.Host)
		}
	})
	return url, certificate, func(audience string) string {
		token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{"iss": url, "aud": audience, "sub": "ada", "exp": time.Now().Add(time.Hour).Unix()}).SignedString(key)
		p.Expect(err).NotTo(HaveOccurred())
		return token
	}
}

func (p *plane) metricsOf(program string) string {
	p.t.Helper()
	config := p.config()
	config.Host = p.layout().URL(program)
	metrics, err := kubernetes.NewForConfigOrDie(config).RESTClient().Get().AbsPath("/metrics").DoRaw(p.ctx())
	p.Expect(err).NotTo(HaveOccurred())
	return string(metrics)
}

func TestTheConfigurationReachesEachProgram(t *testing.T) {
	t.Parallel()
	p, token := planeOf(t), rand.Text()
	auditor, auditorsCertificate, heard := p.startAuditor(token)
	issuer, issuersCertificate, sign := p.startIssuer()
	p.say(fmt.Sprintf(`configuration:
    apiServer:
      featureGates: {ImageVolume: true}
      flags: {service-node-port-range: 20000-20009, audit-webhook-batch-max-wait: 200ms}
      audit:
        policy: {rules: [{level: Metadata, resources: [{group: "", resources: [secrets]}]}]}
        webhook: {url: %q, secretName: auditor}
      authentication:
        jwt:
        - issuer: {url: %q, audiences: [plane], certificateAuthority: %q}
          claimMappings: {username: {claim: sub, prefix: "oidc:"}}
    controllerManager:
      featureGates: {HPAConfigurableTolerance: true}
      flags: {leader-elect-lease-duration: 66s}
    scheduler:
      featureGates: {StorageCapacityScoring: true}
      flags: {leader-elect-lease-duration: 77s}`, auditor, issuer, issuersCertificate))
	p.Expect(p.upFails()).To(ContainSubstring("audit.webhook.secretName: Secret auditor: it does not exist"))
	p.write(filepath.Join(p.dir, "secrets", "auditor", "ca.crt"), auditorsCertificate)
	p.write(filepath.Join(p.dir, "secrets", "auditor", "token"), []byte(token+"\n"))
	p.up()

	p.step("an issuer's token names a user", func(p *plane) {
		user := p.bearer(sign("plane"))
		p.Eventually(p.refusalOf).WithArguments(user).Should(Succeed())
		p.Expect(p.whoIs(user)).To(Equal("oidc:ada"))
		p.Expect(p.refusalOf(p.bearer(sign("another")))).To(Satisfy(apierrors.IsUnauthorized))
	})

	p.step("the webhook hears what the policy names", func(p *plane) {
		p.add("audited")
		p.Eventually(heard).Should(ContainElement("system:admin create secrets/audited"))
		p.Expect(heard()).To(HaveEach(ContainSubstring(" secrets/")))
	})

	p.step("each program has its own gates and flags", func(p *plane) {
		gates := map[string]string{kubebin.APIServer: "ImageVolume", kubebin.ControllerManager: "HPAConfigurableTolerance", kubebin.Scheduler: "StorageCapacityScoring"}
		for program := range gates {
			metrics := p.metricsOf(program)
			for owner, gate := range gates {
				on, err := MatchRegexp(`(?m)^kubernetes_feature_enabled\{name="%s",.*\} 1$`, gate).Match(metrics)
				p.Expect(on, err).To(Equal(owner == program), "%s in %s", gate, program)
			}
		}
		p.Expect(p.api().CoreV1().Services(namespace).Create(p.ctx(), nodePortService("low", 0), metav1.CreateOptions{})).
			To(HaveField("Spec.Ports", ConsistOf(HaveField("NodePort", BeNumerically("~", 20005, 5)))))
		for program, seconds := range map[string]int32{kubebin.ControllerManager: 66, kubebin.Scheduler: 77} {
			p.Eventually(p.api().CoordinationV1().Leases(metav1.NamespaceSystem).Get).WithArguments(p.ctx(), program, metav1.GetOptions{}).
				Should(HaveField("Spec.LeaseDurationSeconds", HaveValue(Equal(seconds))))
		}
	})

	p.step("a change restarts only its program", func(p *plane) {
		p.edit("77s", "78s")
		p.Expect(p.restartedBy()).To(ConsistOf(kubebin.Scheduler))
	})
}
