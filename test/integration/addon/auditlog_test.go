// Package addon tests what component authors start from, the guide and the example add-on, on a
// real kube-apiserver.
package addon

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/examples/auditlog/api"
	"github.com/shardplane/shardplane/examples/auditlog/operator"
	"github.com/shardplane/shardplane/examples/auditlog/proxy"
	"github.com/shardplane/shardplane/examples/auditlog/store"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

const deploy = "../../../examples/auditlog/deploy/"

func TestAddOnAndGuide(t *testing.T) {
	g := NewWithT(t)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	g.Expect(api.AddToScheme(scheme.Scheme)).To(Succeed())
	var crd apiextensionsv1.CustomResourceDefinition
	g.Expect(yaml.Unmarshal(read(g, deploy+"crd.yaml"), &crd)).To(Succeed())
	config := testenv.APIServer(t, testenv.Options{CRDs: []*apiextensionsv1.CustomResourceDefinition{&crd}})

	t.Run("the guide's example", func(t *testing.T) { runGuide(t, config) })
	var secret corev1.Secret
	if t.Run("the operator", func(t *testing.T) { secret = runOperator(t, config) }) {
		t.Run("the audit webhook", func(t *testing.T) { feedStore(t, secret.Data) })
	}
}

func read(g Gomega, file string) []byte {
	data, err := os.ReadFile(file)
	g.Expect(err).NotTo(HaveOccurred())
	return data
}

// runOperator deploys the add-on as its README says, with its own permissions, and returns the Secret.
func runOperator(t *testing.T, config *rest.Config) (secret corev1.Secret) {
	g, ctx := NewWithT(t), t.Context()
	kube, err := client.New(config, client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(kube.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "auditlog"}})).To(Succeed())
	for _, file := range []string{"operator.yaml", "auditlog.yaml"} {
		for document := range strings.SplitSeq(string(read(g, deploy+file)), "\n---\n") {
			var obj unstructured.Unstructured
			g.Expect(yaml.Unmarshal([]byte(document), &obj)).To(Succeed())
			g.Expect(kube.Create(ctx, &obj, client.FieldValidation("Strict"))).To(Succeed())
		}
	}
	limited := rest.CopyConfig(config)
	limited.Impersonate.UserName = "system:serviceaccount:auditlog:auditlog-operator"
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- operator.Run(running, limited, "auditlog", "auditlog:1") }()
	defer func() {
		stop()
		g.Expect(<-stopped).To(Succeed())
	}()

	key := client.ObjectKey{Namespace: "auditlog", Name: "audit"}
	var log api.AuditLog
	g.Eventually(func() (api.Status, error) { err := kube.Get(ctx, key, &log); return log.Status, err }).
		Should(HaveField("Conditions", ContainElement(HaveField("Message", ContainSubstring("StatefulSet/audit has 0 of 2 replicas ready")))))
	g.Expect(kube.Get(ctx, key, &appsv1.StatefulSet{})).To(Succeed())
	back := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"workload":"Deployment","replicas":1}}`))
	g.Expect(kube.Patch(ctx, &log, back)).To(MatchError(ContainSubstring("cannot go back")))
	g.Expect(kube.Get(ctx, key, &secret)).To(Succeed())
	return secret
}

// feedStore points a second apiserver at the proxy and the store, with what the operator issued.
func feedStore(t *testing.T, secret map[string][]byte) {
	g, dir := NewWithT(t), t.TempDir()
	events, err := store.Open(dir)
	g.Expect(err).NotTo(HaveOccurred())
	backend := httptest.NewServer(store.Server{Log: events})
	t.Cleanup(backend.Close)
	pair, err := tls.X509KeyPair(secret["tls.crt"], secret["tls.key"])
	g.Expect(err).NotTo(HaveOccurred())
	front := httptest.NewUnstartedServer(proxy.New(&url.URL{Scheme: "http", Host: backend.Listener.Addr().String()}, string(secret["read-token"]), string(secret["write-token"])))
	front.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	front.StartTLS()
	t.Cleanup(front.Close)

	// Only the address changes: the certificate is still checked against the Service's name.
	const host = "audit-rw.auditlog.svc"
	webhook, err := clientcmd.Load(secret["webhook.kubeconfig"])
	g.Expect(err).NotTo(HaveOccurred())
	cluster := webhook.Clusters["store"]
	g.Expect(cluster.Server).To(HavePrefix("https://" + host + "/"))
	cluster.Server, cluster.TLSServerName = strings.Replace(cluster.Server, "https://"+host, front.URL, 1), host
	g.Expect(clientcmd.WriteToFile(*webhook, filepath.Join(dir, "webhook"))).To(Succeed())
	policy := "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Request, users: [admin]}]"
	g.Expect(os.WriteFile(filepath.Join(dir, "policy"), []byte(policy), 0o600)).To(Succeed())
	audited, err := client.New(testenv.APIServer(t, testenv.Options{Flags: []string{
		"--audit-webhook-config-file=" + filepath.Join(dir, "webhook"), "--audit-policy-file=" + filepath.Join(dir, "policy"), "--audit-webhook-batch-max-wait=100ms",
	}}), client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	watched := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "watched"}}
	g.Expect(audited.Create(t.Context(), watched)).To(Succeed())
	g.Expect(audited.Delete(t.Context(), watched)).To(Succeed())

	call := func(token, method, path string) (string, error) {
		web, err := rest.HTTPClientFor(&rest.Config{BearerToken: string(secret[token]), TLSClientConfig: rest.TLSClientConfig{CAData: secret["ca.crt"], ServerName: host}})
		g.Expect(err).NotTo(HaveOccurred())
		request, err := http.NewRequestWithContext(t.Context(), method, front.URL+path, nil)
		g.Expect(err).NotTo(HaveOccurred())
		response, err := web.Do(request)
		g.Expect(err).NotTo(HaveOccurred())
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		return response.Status + " " + string(body), err
	}
	g.Eventually(call).WithArguments("read-token", "GET", "/v1/events?user=admin&verb=delete&resource=configmaps&name=watched").
		Should(And(HavePrefix("200"), ContainSubstring(`"stage":"ResponseComplete"`), Not(ContainSubstring(`"verb":"create"`))))
	g.Expect(call("write-token", "GET", "/v1/events")).To(HavePrefix("401"))
	g.Expect(call("read-token", "POST", "/v1/batches")).To(HavePrefix("401"))
	g.Expect(call("none", "GET", "/v1/log")).To(HavePrefix("401"))
	g.Expect(call("none", "GET", "/healthz")).To(HavePrefix("200"))
}
