//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

// TestPlatform has what a platform team does with a plane for its tenants.
func TestPlatform(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	g, p := NewWithT(t), newHosted(t, "testdata/small.yaml")
	p.create(g)
	p.awaitSettled(g)
	p.live(t, []step{
		{name: "gives a tenant a kubeconfig with its group's rights, until it expires", run: tenantKubeconfigExpires},
		{name: "lets RBAC take back the administrator's rights", run: adminCanBeRevoked},
		{name: "scales from 1 to 4 and back, and fails no request", run: scalesUnderWrites},
		{name: "is scaled by an autoscaler", run: autoscalerScales},
		{name: "is listed with its quota and requests", run: listsWide},
	})
}

// apiAs returns a client from what the kubeconfig command prints.
func (p *hosted) apiAs(g Gomega, flags ...string) kubernetes.Interface {
	kubeconfig, err := shardplane(p.ctx, append([]string{"kubeconfig", p.hcp.Name, "-n", p.ns}, flags...)...)
	g.Expect(err).NotTo(HaveOccurred())
	api, _, err := p.connect(kubeconfig)
	g.Expect(err).NotTo(HaveOccurred())
	return api
}

// kubeconfigAs returns the path of one for the management cluster, with only that user's rights.
func kubeconfigAs(g Gomega, dir, user string) string {
	file, err := clientcmd.LoadFromFile(os.Getenv("E2E_KUBECONFIG"))
	g.Expect(err).NotTo(HaveOccurred())
	file.AuthInfos[file.Contexts[file.CurrentContext].AuthInfo].Impersonate = user
	path := filepath.Join(dir, "kubeconfig")
	g.Expect(clientcmd.WriteToFile(*file, path)).To(Succeed())
	return path
}

func binding(name, role string, subject rbacv1.Subject) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{subject},
	}
}

var (
	beForbidden    = MatchError(apierrors.IsForbidden, "forbidden")
	beUnauthorized = MatchError(apierrors.IsUnauthorized, "unauthorized")
	beNotFound     = MatchError(apierrors.IsNotFound, "not found")
)

// errorOf is for client-go, which returns an empty object beside an error.
func errorOf[T any](_ T, err error) error { return err }

func tenantKubeconfigExpires(g *WithT, p *hosted) {
	g.Expect(kube.Create(p.ctx, &rbacv1.Role{ObjectMeta: p.meta("portal"), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"kubeconfigrequests"}, Verbs: []string{"create", "get"}},
	}})).To(Succeed())
	portal := binding("portal", "portal", rbacv1.Subject{Kind: "User", Name: "portal"})
	portal.Namespace, portal.RoleRef.Kind = p.ns, "Role"
	g.Expect(kube.Create(p.ctx, portal)).To(Succeed())
	readers := binding("readers", "view", rbacv1.Subject{Kind: "Group", Name: "readers"})
	g.Expect(p.api(g).RbacV1().RoleBindings(guestNamespace).Create(p.ctx, readers, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())

	asPortal := "--kubeconfig=" + kubeconfigAs(g, p.t.TempDir(), "portal")
	g.Expect(shardplane(p.ctx, "kubeconfig", p.hcp.Name, "-n", p.ns, asPortal)).Error().To(MatchError(ContainSubstring("forbidden")))
	const ttl = 20 * time.Second
	issued := time.Now()
	alice := p.apiAs(g, asPortal, "--user=alice", "--group=readers", "--ttl="+ttl.String())
	p.t.Log("it was issued in", time.Since(issued))
	read := func() error {
		_, err := alice.CoreV1().ConfigMaps(guestNamespace).List(p.ctx, metav1.ListOptions{})
		return err
	}
	g.Eventually(read, ttl/2).Should(Succeed())
	g.Expect(configMaps.write(p.ctx, alice, "mine")).To(beForbidden)
	g.Expect(errorOf(alice.CoreV1().ConfigMaps(metav1.NamespaceSystem).List(p.ctx, metav1.ListOptions{}))).To(beForbidden)
	g.Expect(errorOf(p.apiAs(g, asPortal, "--user=bob").CoreV1().ConfigMaps(guestNamespace).List(p.ctx, metav1.ListOptions{}))).To(beForbidden)

	g.Eventually(read, 2*ttl).Should(beUnauthorized, "on the connection that it had open")
	g.Expect(time.Since(issued)).To(BeNumerically("~", ttl, 4*time.Second))
	g.Eventually(func(g Gomega) []v1alpha1.KubeconfigRequest {
		var list v1alpha1.KubeconfigRequestList
		g.Expect(kube.List(p.ctx, &list, client.InNamespace(p.ns))).To(Succeed())
		return list.Items
	}, time.Minute).Should(HaveExactElements(HaveField("Spec.User", "bob")))
}

func adminCanBeRevoked(g *WithT, p *hosted) {
	admin, bindings := p.api(g), p.apiAs(g, "--super-admin").RbacV1().ClusterRoleBindings()
	ours, err := bindings.Get(p.ctx, v1alpha1.AdminsGroup, metav1.GetOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(bindings.Delete(p.ctx, ours.Name, metav1.DeleteOptions{})).To(Succeed())
	p.killOperator(g) // the next one visits the plane at once
	g.Consistently(configMaps.write, 10*time.Second, time.Second).WithArguments(p.ctx, admin, "refused").Should(beForbidden)
	p.awaitSettled(g)

	ours.ObjectMeta = metav1.ObjectMeta{Name: ours.Name}
	g.Expect(bindings.Create(p.ctx, ours, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	g.Eventually(configMaps.write).WithArguments(p.ctx, admin, "allowed").Should(Succeed())
}

func (p *hosted) awaitAPIServers(g *WithT, count int32) {
	g.Eventually(p.current).Should(HaveField("Status.APIServers", And(HaveField("Replicas", count), HaveField("ReadyReplicas", count))))
	g.Eventually(p.pods).WithArguments(kubebin.APIServer).Should(HaveLen(int(count)))
	p.awaitSettled(g)
}

func (p *hosted) scaleTo(g *WithT, count int32) {
	execute(p.ctx, g, "kubectl", "scale", "plane", p.hcp.Name, "-n", p.ns, fmt.Sprint("--replicas=", count))
	p.awaitAPIServers(g, count)
}

func scalesUnderWrites(g *WithT, p *hosted) {
	others, budget := p.uids(g, "etcd", kubebin.ControllerManager, kubebin.Scheduler), &policyv1.PodDisruptionBudget{}
	first := p.pods(g, kubebin.APIServer)[0]
	var later []*writers
	all := p.write(g, func() {
		p.scaleTo(g, 4)
		servers := p.pods(g, kubebin.APIServer)
		g.Expect(servers).To(ContainElement(HaveField("UID", first.UID)))
		nodes := sets.New[string]()
		for _, pod := range servers {
			nodes.Insert(pod.Spec.NodeName)
		}
		g.Expect(nodes.Len()).To(BeNumerically(">=", 3))
		g.Expect(kube.Get(p.ctx, p.key("kube-apiserver-1"), budget)).To(Succeed())
		g.Expect(budget.Status).To(And(HaveField("ExpectedPods", int32(4)), HaveField("DisruptionsAllowed", int32(1))))
		// The first writers hold connections to the first apiserver. These spread over all, so that some lose theirs.
		later = p.write(g, func() { p.scaleTo(g, 1) }, []kind{configMaps, leases, events})
	}, []kind{configMaps, leases})
	for _, w := range append(all, later...) {
		p.t.Logf("%d writes of %s", len(w.traffic.Writes), w.prefix)
		g.Expect(w.traffic.Writes).To(HaveEach(HaveField("Failure", "")))
	}
	g.Expect(kube.Get(p.ctx, client.ObjectKeyFromObject(budget), budget)).To(beNotFound, "it would block a drain")
	g.Expect(p.uids(g, "etcd", kubebin.ControllerManager, kubebin.Scheduler)).To(Equal(others))
}

// autoscalerScales goes by its bounds alone, as the cluster has no metrics API.
func autoscalerScales(g *WithT, p *hosted) {
	p.scaleTo(g, 1)
	scaler := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: p.meta("apiservers"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind, Name: p.hcp.Name},
		MinReplicas:    new(int32(2)), MaxReplicas: 5,
	}}
	g.Expect(kube.Create(p.ctx, scaler)).To(Succeed())
	p.awaitAPIServers(g, 2)
	selector, err := labels.Parse(p.current(g).Status.APIServers.Selector)
	g.Expect(err).NotTo(HaveOccurred())
	var measured corev1.PodList
	g.Expect(kube.List(p.ctx, &measured, client.InNamespace(p.ns), client.MatchingLabelsSelector{Selector: selector})).To(Succeed())
	g.Expect(measured.Items).To(And(HaveLen(2), HaveEach(HaveField("Name", HavePrefix(kubebin.APIServer)))))
	g.Expect(kube.Delete(p.ctx, scaler)).To(Succeed())
}

func listsWide(g *WithT, p *hosted) {
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Etcd.Managed.Quota = new(resource.MustParse("64Mi")) })
	p.awaitSettled(g)
	api := p.api(g)
	for i := range 16 {
		ballast := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("ballast-", i)}, BinaryData: map[string][]byte{"b": make([]byte, 1<<20-100)}}
		g.Expect(api.CoreV1().ConfigMaps(guestNamespace).Create(p.ctx, ballast, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	}
	var pods corev1.PodList
	var cpu resource.Quantity
	g.Expect(kube.List(p.ctx, &pods, client.InNamespace(p.ns))).To(Succeed())
	for _, pod := range pods.Items {
		for _, c := range pod.Spec.Containers {
			cpu.Add(*c.Resources.Requests.Cpu())
		}
	}
	out, err := shardplane(p.ctx, "list", "-n", p.ns, "-o", "wide")
	g.Expect(err).NotTo(HaveOccurred())
	p.t.Logf("\n%s", out)
	cells := regexp.MustCompile(`FULLEST QUOTA +BACKUP AGE +CPU REQUESTS +MEMORY REQUESTS\n.* (\d+)% default +- +(\S+) +[\d.]+ GiB\n`).FindStringSubmatch(string(out))
	g.Expect(cells).To(HaveLen(3))
	g.Expect(strconv.Atoi(cells[1])).To(BeNumerically("~", 33, 10))
	g.Expect(cells[2]).To(Equal(cpu.String()))
}
