//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// directPathIsBlocked probes from an apiserver's own network namespace, and from the worker to show that each port listens.
func (s *site) directPathIsBlocked(g *WithT, p *hosted) {
	s.givenPod(g, p)
	api := p.api(g)
	kubelet, pod := net.JoinHostPort(addressOf(g, p.worker(g, api)).String(), "10250"), net.JoinHostPort(p.workload(g, api).Status.PodIP, "8080")
	g.Expect(onWorker(p.ctx, "sh", "-c", probes(kubelet, pod))).To(Equal("open\nopen\n"))

	apiserver := p.pods(g, "kube-apiserver")[0]
	apiserver.Spec.EphemeralContainers = append(apiserver.Spec.EphemeralContainers, corev1.EphemeralContainer{EphemeralContainerCommon: corev1.EphemeralContainerCommon{
		Name: "probe", Image: busybox, Command: []string{"sh", "-c", "exec >/dev/termination-log\n" + probes("localhost:6443", kubelet, pod)},
		SecurityContext: apiserver.Spec.Containers[0].SecurityContext,
	}})
	g.Expect(kube.SubResource("ephemeralcontainers").Update(p.ctx, &apiserver)).To(Succeed())
	g.Eventually(p.pod).WithArguments(apiserver.Name).Should(HaveField("Status.EphemeralContainerStatuses", HaveEach(HaveField("State.Terminated", Not(BeNil())))))
	g.Expect(p.pod(g, apiserver.Name).Status.EphemeralContainerStatuses[0].State.Terminated.Message).To(Equal("open\nshut\nshut\n"))
}

// expectTunnel has the apiserver reach the worker in each way that it can.
func (s *site) expectTunnel(g *WithT, p *hosted) {
	s.givenPod(g, p)
	api, began := p.api(g), time.Now()
	p.registerWebhook(g, api, s.cert)
	p.registerAPI(g, api, s.cert)
	var failures []error
	try := func(what func() (string, error)) AsyncAssertion {
		return g.Eventually(func() (string, error) {
			out, err := what()
			if err != nil {
				failures = append(failures, err)
			}
			return out, err
		}, time.Minute)
	}
	path := "/" + rand.String(8)
	try(func() (string, error) { return s.kubectl(p.ctx, "exec", workloadName, "--", "hostname") }).Should(Equal(workloadName))
	try(func() (string, error) { return s.getForwarded(p.ctx, path) }).Should(Equal(workloadName))
	try(func() (string, error) { return s.kubectl(p.ctx, "logs", workloadName) }).Should(HaveSuffix("asked for " + path))
	g.Eventually(func() error {
		judged := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "judged", Labels: map[string]string{"webhook": workloadName}}}
		_, err := api.CoreV1().ConfigMaps(guestNamespace).Create(p.ctx, judged, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}, time.Minute).Should(MatchError(HaveSuffix(workloadName + " refuses judged")))
	g.Eventually(s.kubectl, time.Minute).WithArguments(p.ctx, "get", "--raw=/apis/e2e.test/v1").Should(ContainSubstring(`"name":"` + workloadName))
	p.t.Logf("exec, port-forward, logs, a webhook and an aggregated API took %s, with %d failed tries %v", time.Since(began).Round(100*time.Millisecond), len(failures), failures)
}

func (s *site) getForwarded(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	forward := s.kubectlCommand(ctx, "port-forward", "--address=127.0.0.1", "pod/"+workloadName, ":8080")
	stdout, err := forward.StdoutPipe()
	if err != nil {
		return "", err
	}
	forward.Stderr = forward.Stdout
	if err := forward.Start(); err != nil {
		return "", err
	}
	defer func() {
		cancel()
		_ = forward.Wait() // it only ends by being killed
	}()
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	address, forwarding := strings.CutPrefix(strings.TrimSuffix(line, " -> 8080\n"), "Forwarding from ")
	if !forwarding {
		return "", fmt.Errorf("kubectl port-forward: %s", line)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, http.NoBody)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

// registerWebhook has the workload judge the ConfigMaps that ask for it.
func (p *hosted) registerWebhook(g Gomega, api kubernetes.Interface, ca []byte) {
	name := metav1.ObjectMeta{Name: workloadName}
	_, err := api.CoreV1().Services(guestNamespace).Create(p.ctx, &corev1.Service{ObjectMeta: name, Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": workloadName}, Ports: []corev1.ServicePort{{Port: 8443}},
	}}, metav1.CreateOptions{})
	g.Expect(client.IgnoreAlreadyExists(err)).To(Succeed())
	hook := configMapWebhook(workloadName, admissionv1.WebhookClientConfig{
		CABundle: ca, Service: &admissionv1.ServiceReference{Namespace: guestNamespace, Name: workloadName, Port: new(int32(8443))},
	})
	_, err = api.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(p.ctx, hook, metav1.CreateOptions{})
	g.Expect(client.IgnoreAlreadyExists(err)).To(Succeed())
}

// configMapWebhook judges those that have its name as their label "webhook".
func configMapWebhook(name string, to admissionv1.WebhookClientConfig) *admissionv1.ValidatingWebhookConfiguration {
	return &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: name + ".e2e.test", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"webhook": name}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
			ClientConfig: to,
		}},
	}
}

// registerAPI has the apiserver pass a group's requests to the workload.
func (p *hosted) registerAPI(g Gomega, api kubernetes.Interface, ca []byte) {
	service := fmt.Sprintf(`{"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.e2e.test"}, "spec": {
		"group": "e2e.test", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1,
		"service": {"namespace": %q, "name": %q, "port": 8443}, "caBundle": %q}}`, guestNamespace, workloadName, base64.StdEncoding.EncodeToString(ca))
	err := api.Discovery().RESTClient().Post().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").Body([]byte(service)).Do(p.ctx).Error()
	g.Expect(client.IgnoreAlreadyExists(err)).To(Succeed())
}
