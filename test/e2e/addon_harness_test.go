//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	auditlog "github.com/shardplane/shardplane/examples/auditlog/api"
)

func init() { _ = auditlog.AddToScheme(scheme.Scheme) }

// addOn is an AuditLog named audit, with its operator, in a namespace that enforces `restricted`.
type addOn struct {
	ctx context.Context
	ns  string
	// acked holds the IDs of the events that the store has acknowledged.
	acked []string
}

func installAddOn(t *testing.T) *addOn {
	g, a := NewWithT(t), &addOn{ctx: t.Context(), ns: newNamespace(t)}
	image := regexp.MustCompile(`^(.*?)(:[^:/]+)?$`).ReplaceAllString(os.Getenv("E2E_IMAGE"), "${1}-auditlog${2}")
	adapt := strings.NewReplacer("namespace: auditlog", "namespace: "+a.ns, "ghcr.io/shardplane/shardplane-auditlog:dev", image)
	for _, file := range []string{"crd.yaml", "operator.yaml"} {
		text, err := os.ReadFile("../../examples/auditlog/deploy/" + file)
		g.Expect(err).NotTo(HaveOccurred())
		for document := range strings.SplitSeq(adapt.Replace(string(text)), "\n---\n") {
			var obj unstructured.Unstructured
			g.Expect(yaml.Unmarshal([]byte(document), &obj)).To(Succeed())
			g.Expect(kube.Apply(a.ctx, client.ApplyConfigurationFromUnstructured(&obj), client.FieldOwner("e2e"), client.ForceOwnership)).To(Succeed())
			if strings.HasPrefix(obj.GetKind(), "ClusterRole") {
				t.Cleanup(func() { _ = kube.Delete(context.Background(), &obj) })
			}
		}
	}
	return a
}

func (a *addOn) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.ns, Name: name}
}

func (a *addOn) get(name string, into client.Object) error {
	return kube.Get(a.ctx, client.ObjectKey{Namespace: a.ns, Name: name}, into)
}

func (a *addOn) pod(g Gomega, name string) *corev1.Pod {
	var pod corev1.Pod
	g.Expect(a.get(name, &pod)).To(Succeed())
	return &pod
}

func (a *addOn) pods(g Gomega, labels client.MatchingLabels) []corev1.Pod {
	var list corev1.PodList
	g.Expect(kube.List(a.ctx, &list, client.InNamespace(a.ns), labels)).To(Succeed())
	return list.Items
}

func (a *addOn) replicaUIDs(g Gomega) map[string]types.UID {
	uids := map[string]types.UID{}
	for _, pod := range a.pods(g, client.MatchingLabels{"app": "audit"}) {
		if pod.DeletionTimestamp == nil {
			uids[pod.Name] = pod.UID
		}
	}
	return uids
}

func (a *addOn) edit(g Gomega, spec string) {
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))
	g.Expect(kube.Patch(a.ctx, &auditlog.AuditLog{ObjectMeta: a.meta("audit")}, patch)).To(Succeed())
}

// progress returns "Status: message", once the operator has seen the present spec.
func (a *addOn) progress(g Gomega) string {
	var log auditlog.AuditLog
	g.Expect(a.get("audit", &log)).To(Succeed())
	c := meta.FindStatusCondition(log.Status.Conditions, "Progressing")
	g.Expect(c).To(HaveField("ObservedGeneration", log.Generation))
	return fmt.Sprintf("%s: %s", c.Status, c.Message)
}

func (a *addOn) awaitSettled(g Gomega) { g.Eventually(a.progress).Should(Equal("False: ")) }

func (a *addOn) logs(pod string, options corev1.PodLogOptions) (string, error) {
	text, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(a.ns).GetLogs(pod, &options).DoRaw(a.ctx)
	return string(text), err
}

// shell runs a script as the store's user, with a claim as its directory, and returns its output.
func (a *addOn) shell(g Gomega, claim, script string) string {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: a.ns, GenerateName: "shell-"}}
	g.Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, `
restartPolicy: Never
securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
volumes: [{name: v, persistentVolumeClaim: {claimName: %s}}]
containers:
- name: sh
  image: docker.io/library/busybox:1.35.0
  command: [sh, -euc, %q]
  workingDir: /v
  volumeMounts: [{name: v, mountPath: /v}]
  securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`, claim, script), &pod.Spec)).To(Succeed())
	g.Expect(kube.Create(a.ctx, pod)).To(Succeed())
	g.Eventually(func(g Gomega) corev1.PodPhase {
		pod = a.pod(g, pod.Name)
		return pod.Status.Phase
	}).WithPolling(300 * time.Millisecond).Should(BeElementOf(corev1.PodSucceeded, corev1.PodFailed))
	output, err := a.logs(pod.Name, corev1.PodLogOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(pod.Status.Phase).To(Equal(corev1.PodSucceeded), output)
	g.Expect(kube.Delete(a.ctx, pod)).To(Succeed())
	return output
}

func (a *addOn) endpoints(g Gomega, service string) (pods []string) {
	var list discoveryv1.EndpointSliceList
	g.Expect(kube.List(a.ctx, &list, client.InNamespace(a.ns), client.MatchingLabels{discoveryv1.LabelServiceName: service})).To(Succeed())
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if *endpoint.Conditions.Ready {
				pods = append(pods, endpoint.TargetRef.Name)
			}
		}
	}
	return pods
}

type addOnDialer func(context.Context) (net.Conn, error)

func (a *addOn) toPod(name string) addOnDialer {
	return func(ctx context.Context) (net.Conn, error) {
		return dial(ctx, client.ObjectKey{Namespace: a.ns, Name: name}, "8443")
	}
}

// toService goes through kube-proxy if the test runs on a node, and else picks an endpoint itself.
func (a *addOn) toService(g Gomega, name string) addOnDialer {
	if os.Getenv("E2E_CLUSTER") == "" {
		pods := a.endpoints(g, name)
		g.Expect(pods).NotTo(BeEmpty())
		return a.toPod(pods[len(a.acked)%len(pods)])
	}
	var service corev1.Service
	g.Expect(a.get(name, &service)).To(Succeed())
	return func(ctx context.Context) (net.Conn, error) {
		return (&net.Dialer{Timeout: 3 * time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(service.Spec.ClusterIP, "443"))
	}
}

type addOnAnswer struct {
	Status         int
	ServedBy, Body string
}

// call makes one request on a connection of its own, with the token under a key of the Secret.
func (a *addOn) call(g Gomega, to addOnDialer, token, method, path, body string) addOnAnswer {
	var secret corev1.Secret
	g.Expect(a.get("audit", &secret)).To(Succeed())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(secret.Data["ca.crt"])
	web := http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return to(ctx) },
	}}
	request, err := http.NewRequestWithContext(a.ctx, method, "https://audit-rw."+a.ns+".svc"+path, strings.NewReader(body))
	g.Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Authorization", "Bearer "+string(secret.Data[token]))
	response, err := web.Do(request)
	g.Expect(err).NotTo(HaveOccurred())
	text, err := io.ReadAll(response.Body)
	g.Expect(errors.Join(err, response.Body.Close())).To(Succeed())
	return addOnAnswer{response.StatusCode, response.Header.Get("Served-By"), string(text)}
}

func (a *addOn) post(g Gomega, to addOnDialer, token string) addOnAnswer {
	id := fmt.Sprintf(`"auditID":"%d"`, time.Now().UnixNano())
	answer := a.call(g, to, token, http.MethodPost, "/v1/batches", `{"apiVersion":"audit.k8s.io/v1","kind":"EventList","items":[{`+id+`}]}`)
	if answer.Status == http.StatusOK {
		a.acked = append(a.acked, id)
	}
	return answer
}

func (a *addOn) write(g Gomega) addOnAnswer {
	return a.post(g, a.toService(g, "audit-rw"), "write-token")
}

// expectEvents waits until each pod serves every acknowledged event.
func (a *addOn) expectEvents(g Gomega, pods ...string) {
	for _, pod := range pods {
		g.Eventually(func(g Gomega) []string {
			events := a.call(g, a.toPod(pod), "read-token", http.MethodGet, "/v1/events", "").Body
			return slices.DeleteFunc(slices.Clone(a.acked), func(id string) bool { return strings.Contains(events, id) })
		}).Should(BeEmpty(), "%s lacks acknowledged events", pod)
	}
}

func (a *addOn) dump(t *testing.T) {
	var log auditlog.AuditLog
	_ = a.get("audit", &log)
	t.Logf("status: %+v", log.Status)
	for _, pod := range a.pods(NewWithT(t), nil) {
		t.Logf("pod %s on %s: %s, ready %t", pod.Name, pod.Spec.NodeName, pod.Status.Phase, isReady(pod))
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			text, _ := a.logs(pod.Name, corev1.PodLogOptions{Container: c.Name, TailLines: new(int64(10))})
			t.Logf("%s/%s:\n%s", pod.Name, c.Name, text)
		}
	}
}
