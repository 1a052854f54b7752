//go:build e2e

package e2e

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const (
	packing    = "bin-packing"
	packingApp = "addon-" + packing
)

// addOnFleet is the examples of examples/addons, with a plane in each of two waves and one that they do not select.
type addOnFleet struct{ canary, rest, other *hosted }

func TestControlPlaneAddOns(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts three planes")
	}
	const small = "testdata/small.yaml"
	f := addOnFleet{newHosted(t, small), newHosted(t, small), newHosted(t, small)}
	f.canary.hcp.Labels = map[string]string{"scheduler": packing, "team": "payments", v1alpha1.WaveLabel: "1"}
	f.rest.hcp.Labels = map[string]string{"scheduler": packing}
	g := NewWithT(t)
	for _, p := range f.all() {
		p.create(g)
	}
	for _, p := range f.all() {
		p.awaitSettled(g)
	}
	t.Cleanup(func() { g.Expect(kube.DeleteAllOf(context.Background(), &v1alpha1.ControlPlaneAddOn{})).To(Succeed()) })
	f.canary.live(t, []step{
		{name: "reaches two planes and not a third", run: f.reaches},
		{name: "runs against the hosted API under its own identity", run: f.schedules},
		{name: "causes no write while idle", run: f.idles},
		{name: "is updated in waves", run: f.rolls},
		{name: "halts at a broken revision, which harms nothing", run: f.halts},
		{name: "sleeps and wakes with its plane", run: f.hibernates},
		{name: "is removed", run: f.goes},
	})
}

func (f addOnFleet) all() []*hosted { return []*hosted{f.canary, f.rest, f.other} }

func (p *hosted) addOn(g Gomega, name string) *v1alpha1.ControlPlaneAddOn {
	var addOn v1alpha1.ControlPlaneAddOn
	g.Expect(kube.Get(p.ctx, client.ObjectKey{Name: name}, &addOn)).To(Succeed())
	return &addOn
}

// addOnState returns "Reason: message" of an add-on's Ready, once that is about its present spec.
func (p *hosted) addOnState(g Gomega, name string) string {
	addOn := p.addOn(g, name)
	c := meta.FindStatusCondition(addOn.Status.Conditions, v1alpha1.ConditionReady)
	g.Expect(c).To(HaveField("ObservedGeneration", addOn.Generation))
	return c.Reason + ": " + c.Message
}

// has returns what the plane's status says of an add-on.
func (p *hosted) has(g Gomega, name string) v1alpha1.PlaneAddOnStatus {
	for _, s := range p.current(g).Status.ControlPlaneAddOns {
		if s.Name == name {
			return s
		}
	}
	return v1alpha1.PlaneAddOnStatus{}
}

// editScheduler changes the template of that component.
func (p *hosted) editScheduler(g Gomega, old, with string) {
	g.Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		addOn := p.addOn(g, packing)
		template := &addOn.Spec.Components[1].Template
		g.Expect(*template).To(ContainSubstring(old))
		*template = strings.Replace(*template, old, with, 1)
		return kube.Update(p.ctx, addOn)
	})).To(Succeed())
}

func (f addOnFleet) reaches(g *WithT, p *hosted) {
	for _, example := range []string{"scheduler", "team"} {
		var addOn v1alpha1.ControlPlaneAddOn
		text, err := os.ReadFile("../../examples/addons/" + example + ".yaml")
		g.Expect(yaml.UnmarshalStrict(text, &addOn), err).To(Succeed())
		addOn.Spec.Rollout.SoakSeconds = new(int32(5))
		g.Expect(kube.Create(p.ctx, &addOn)).To(Succeed())
	}
	for _, name := range []string{packing, "team"} {
		g.Eventually(p.addOnState).WithArguments(name).Should(HavePrefix("RolledOut"))
	}
	status := p.addOn(g, packing).Status
	g.Expect(status).To(And(HaveField("Planes", int32(2)), HaveField("UpdatedPlanes", int32(2))))
	for _, p := range []*hosted{f.canary, f.rest} {
		g.Eventually(p.has).WithArguments(packing).Should(Equal(v1alpha1.PlaneAddOnStatus{Name: packing, Revision: status.Revision, Phase: v1alpha1.AddOnReady}))
		g.Expect(p.pods(g, packingApp)).To(HaveExactElements(Satisfy(isReady)))
	}
	g.Expect(f.other.names(g)).NotTo(ContainElement(ContainSubstring("addon-")))
	g.Expect(f.other.current(g).Status.ControlPlaneAddOns).To(BeEmpty())
	g.Expect(errorOf(f.other.api(g).RbacV1().Roles(metav1.NamespaceSystem).Get(p.ctx, packing, metav1.GetOptions{}))).To(beNotFound)

	member := p.apiAs(g, "--user=alice", "--group=payments").CoreV1()
	g.Expect(member.ConfigMaps("payments").Create(p.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "ours"}}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	g.Expect(errorOf(member.ConfigMaps(guestNamespace).List(p.ctx, metav1.ListOptions{}))).To(beForbidden)
}

// schedules gives the hosted cluster a Node without a kubelet, which is all that a scheduler sees of one.
func (f addOnFleet) schedules(g *WithT, p *hosted) {
	core := p.api(g).CoreV1()
	room := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("10")}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "paper"}, Status: corev1.NodeStatus{Capacity: room, Allocatable: room}}
	g.Expect(core.Nodes().Create(p.ctx, node, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	pod := restrictedPod(guestNamespace, "packed", corev1.Container{Image: busybox})
	pod.Spec.SchedulerName, pod.Spec.Tolerations = packing, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	g.Expect(core.Pods(guestNamespace).Create(p.ctx, pod, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	g.Eventually(core.Pods(guestNamespace).Get).WithArguments(p.ctx, pod.Name, metav1.GetOptions{}).Should(HaveField("Spec.NodeName", node.Name))
	g.Expect(core.Nodes().Delete(p.ctx, node.Name, metav1.DeleteOptions{})).To(Succeed())

	own, _, err := p.connect(p.secretData(g, "shardplane-"+packingApp+"-kubeconfig", "kubeconfig"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(errorOf(own.CoreV1().Secrets(metav1.NamespaceSystem).List(p.ctx, metav1.ListOptions{}))).
		To(And(beForbidden, MatchError(ContainSubstring(`User "bin-packing-scheduler"`))))
}

// idles starts a new operator, whose first rounds look at every object.
func (f addOnFleet) idles(g *WithT, p *hosted) {
	versions := func(g Gomega) []any {
		role, err := p.api(g).RbacV1().Roles(metav1.NamespaceSystem).Get(p.ctx, packing, metav1.GetOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		return []any{p.objects(g), f.rest.objects(g), p.current(g).ResourceVersion, p.addOn(g, packing).ResourceVersion, role.ResourceVersion}
	}
	before := versions(g)
	p.killOperator(g)
	g.Eventually(p.operatorMetrics).Should(MatchRegexp(`controller_runtime_reconcile_total{controller="controlplaneaddon",result="success"} [1-9]`))
	g.Consistently(versions, 20*time.Second, 2*time.Second).Should(Equal(before))
	for line := range strings.Lines(p.operatorMetrics(g)) {
		if strings.HasPrefix(line, "rest_client_requests_total") && !strings.Contains(line, ".svc:") {
			g.Expect(line).To(MatchRegexp(`method="(GET|PUT|POST)"`), "only its Lease, and the Event about that, may be written")
		}
	}
}

func (f addOnFleet) rolls(g *WithT, p *hosted) {
	earlier, later := p.uids(g, packingApp), f.rest.uids(g, packingApp)
	p.editScheduler(g, "MostAllocated", "LeastAllocated")
	g.Eventually(f.rest.has).WithArguments(packing).WithPolling(closely).
		Should(And(HaveField("Phase", v1alpha1.AddOnWaiting), HaveField("Message", ContainSubstring("an earlier wave"))))
	g.Eventually(func(g Gomega) int32 {
		untouched := len(alike(later, f.rest.uids(g, packingApp))) == 1 && len(f.rest.pods(g, packingApp)) == 1
		updated := p.addOn(g, packing).Status.UpdatedPlanes
		if !untouched && updated == 0 {
			StopTrying("the second wave has begun before the first has ended").Now()
		}
		return updated
	}).WithPolling(closely).Should(BeEquivalentTo(2))
	g.Eventually(func(g Gomega) []string {
		return slices.Concat(alike(earlier, p.uids(g, packingApp)), alike(later, f.rest.uids(g, packingApp)))
	}).Should(BeEmpty())
}

func (f addOnFleet) halts(g *WithT, p *hosted) {
	good, own := p.addOn(g, packing).Status.Revision, "secretName: {{ .Kubeconfig }}"
	running := p.uids(g, packingApp, "etcd", "kube-apiserver")
	p.editScheduler(g, own, "secretName: root-ca")
	g.Eventually(p.addOnState).WithArguments(packing).Should(And(HavePrefix("RolloutHalted"), ContainSubstring(p.ns)))
	const cause = "the Secret root-ca must be addon-bin-packing"
	g.Eventually(p.condition(v1alpha1.ConditionAddOnsFailing)).Should(ContainSubstring(cause))
	g.Expect(shardplane(p.ctx, "status", p.hcp.Name, "-n", p.ns)).To(ContainSubstring(cause))
	g.Expect(p.condition(v1alpha1.ConditionReady)(g)).To(HavePrefix("True"))
	g.Expect(p.has(g, "team").Phase).To(Equal(v1alpha1.AddOnReady))
	g.Expect(p.uids(g, packingApp, "etcd", "kube-apiserver")).To(Equal(running))

	// The halt outlasts the operator, and the plane that waits is kept on the revision that it has.
	p.killOperator(g)
	deployment := &appsv1.Deployment{ObjectMeta: f.rest.meta(packingApp)}
	g.Expect(kube.Delete(p.ctx, deployment)).To(Succeed())
	g.Eventually(kube.Get).WithArguments(p.ctx, f.rest.key(packingApp), deployment).Should(Succeed())
	g.Expect(f.rest.has(g, packing)).To(And(HaveField("Revision", good), HaveField("Message", ContainSubstring("failing on a plane that took it"))))

	p.editScheduler(g, "secretName: root-ca", own)
	g.Eventually(p.addOnState).WithArguments(packing).Should(HavePrefix("RolledOut"))
	g.Eventually(p.has).WithArguments(packing).Should(And(HaveField("Revision", good), HaveField("Phase", v1alpha1.AddOnReady)))
}

func (f addOnFleet) hibernates(g *WithT, _ *hosted) {
	p := f.rest
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Hibernated = true })
	g.Eventually(p.names).ShouldNot(ContainElement(HavePrefix("Pod/")))
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Hibernated = false })
	g.Eventually(p.pods).WithArguments(packingApp).Should(HaveExactElements(Satisfy(isReady)))
	g.Eventually(p.has).WithArguments(packing).Should(HaveField("Phase", v1alpha1.AddOnReady))
}

func (f addOnFleet) goes(g *WithT, p *hosted) {
	expectGone := func(p *hosted) {
		g.Eventually(p.names).ShouldNot(ContainElement(ContainSubstring(packingApp)))
		g.Eventually(p.has).WithArguments(packing).Should(BeZero())
		api := p.api(g)
		g.Expect(api.RbacV1().ClusterRoleBindings().List(p.ctx, metav1.ListOptions{LabelSelector: v1alpha1.AddOnLabel})).To(HaveField("Items", BeEmpty()))
		g.Expect(errorOf(api.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(p.ctx, "shardplane-"+packingApp, metav1.GetOptions{}))).To(beNotFound)
	}
	unlabel := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"scheduler": null}}}`))
	g.Expect(kube.Patch(p.ctx, f.rest.current(g), unlabel)).To(Succeed())
	expectGone(f.rest)
	g.Expect(p.pods(g, packingApp)).To(HaveLen(1))

	execute(p.ctx, g, "kubectl", "delete", "controlplaneaddons", packing, "team", "--timeout=2m")
	expectGone(p)
	api := p.api(g)
	g.Expect(errorOf(api.RbacV1().RoleBindings("payments").Get(p.ctx, "team", metav1.GetOptions{}))).To(beNotFound)
	g.Expect(api.CoreV1().ConfigMaps("payments").Get(p.ctx, "ours", metav1.GetOptions{})).Error().NotTo(HaveOccurred(), "a namespace outlives its add-on")
}
