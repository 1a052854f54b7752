//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
)

const (
	operatorName = "control-plane-operator"
	killer       = "killer"
)

// addKiller gives the operator's pod a container that can send it SIGKILL. Deleting a pod always
// begins with SIGTERM, on which the operator tidies up.
func addKiller(pod *corev1.PodSpec) {
	if slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == killer }) {
		return
	}
	pod.ShareProcessNamespace = new(true)
	sameUser := pod.Containers[0].SecurityContext.DeepCopy()
	sameUser.RunAsUser, sameUser.RunAsGroup = new(int64(65532)), new(int64(65532))
	pod.Containers = append(pod.Containers, corev1.Container{
		Name: killer, Image: busybox, Command: []string{"sleep", "inf"}, SecurityContext: sameUser,
	})
}

// killOperator ends the leading operator with SIGKILL, and returns once another leads. It frees the
// dead one's Leases, which would otherwise run out after 15 and 30 s.
func (p *hosted) killOperator(g *WithT) {
	var pod string
	g.Eventually(func(g Gomega) {
		pod = p.leadingOperator(g)
		containers.allow(deaths.Allowance{Process: ".*", Cause: "/" + pod + " .*: exit status 137 "})
		g.Expect(p.runIn(client.ObjectKey{Namespace: operatorNamespace, Name: pod}, killer, "sh", "-c", `kill -KILL $(pidof `+operatorName+`)`)).Error().NotTo(HaveOccurred())
	}).WithPolling(200 * time.Millisecond).Should(Succeed())
	// Kubelet would wait longer before each restart of the same container.
	g.Expect(kube.Delete(p.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: operatorNamespace, Name: pod}})).To(Succeed())
	p.freeLeases(g, p.ns, operatorName+"_")
	g.Eventually(func(g Gomega) string {
		p.freeLeases(g, operatorNamespace, pod+"_")
		return p.leadingOperator(g)
	}).WithPolling(200 * time.Millisecond).ShouldNot(Equal(pod))
}

// leadingOperator names the pod that holds the operator's Lease.
func (p *hosted) leadingOperator(g Gomega) string {
	pod, _, _ := strings.Cut(p.holder(g, client.ObjectKey{Namespace: operatorNamespace, Name: operatorName}), "_")
	g.Expect(pod).NotTo(BeEmpty(), "no operator leads")
	return pod
}

func (p *hosted) operatorMetrics(g Gomega) string {
	metrics, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(operatorNamespace).ProxyGet("http", p.leadingOperator(g), "8080", "metrics", nil).DoRaw(p.ctx)
	g.Expect(err).NotTo(HaveOccurred())
	return string(metrics)
}

func (p *hosted) holder(g Gomega, key client.ObjectKey) string {
	var lease coordinationv1.Lease
	g.Expect(kube.Get(p.ctx, key, &lease)).To(Succeed())
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

func (p *hosted) freeLeases(g Gomega, namespace, holderPrefix string) {
	g.Eventually(func(g Gomega) {
		var list coordinationv1.LeaseList
		g.Expect(kube.List(p.ctx, &list, client.InNamespace(namespace))).To(Succeed())
		for _, lease := range list.Items {
			if strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), holderPrefix) {
				lease.Spec.HolderIdentity = new("")
				g.Expect(kube.Update(p.ctx, &lease)).To(Succeed())
			}
		}
	}).Should(Succeed())
}

// runIn runs a command in a container, and returns its standard output.
func (p *hosted) runIn(pod client.ObjectKey, container string, command ...string) (string, error) {
	url := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("exec").VersionedParams(&corev1.PodExecOptions{Container: container, Command: command, Stdout: true}, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, url.String())
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	err = executor.StreamWithContext(p.ctx, remotecommand.StreamOptions{Stdout: &out})
	return out.String(), err
}

func (p *hosted) scale(g Gomega, key client.ObjectKey, replicas int) {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	g.Expect(kube.Patch(p.ctx, deployment, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)))).To(Succeed())
	if replicas == 0 {
		g.Eventually((&hosted{ctx: p.ctx, ns: key.Namespace}).pods).WithArguments(key.Name).Should(BeEmpty())
	}
}

// stopOperator returns once none runs.
func (p *hosted) stopOperator(g Gomega) (start func()) {
	key := client.ObjectKey{Namespace: operatorNamespace, Name: operatorName}
	p.scale(g, key, 0)
	return func() { p.scale(g, key, 1) }
}
