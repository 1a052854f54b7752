//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// TestSpread follows a plane from a cluster of one node to one of three, and through a drain.
func TestSpread(t *testing.T) {
	g, p := NewWithT(t), newHosted(t, "testdata/small.yaml")
	g.Expect(os.Getenv("E2E_CLUSTER")).NotTo(BeEmpty(), "this test cordons nodes, so it needs the cluster of hack/cluster")
	t.Cleanup(func() { cordon(g, false, "node2", "node3") })
	memory := inMemory(apart("events", "events"))
	memory.Replicas = 3
	p.live(t, []step{
		{name: "runs on one node, and says so", run: func(g *WithT, p *hosted) {
			cordon(g, true, "node2", "node3")
			p.create(g, withShards(apart("maps", "configmaps"), memory))
			p.awaitSettled(g)
			g.Expect(p.condition(v1alpha1.ConditionSurvivesNodeLoss)(g)).To(HavePrefix("False MembersShareNode: shard maps: most members run on node node1"))
			g.Expect(shardplane(p.ctx, "list", "-n", p.ns)).To(ContainSubstring(v1alpha1.ReasonMembersShareNode))
		}},
		{name: "gets a member back to its volume after the cluster has grown", run: func(g *WithT, p *hosted) {
			cordon(g, false, "node2", "node3")
			p.replacePod(g, "etcd-maps-2")
			g.Eventually(p.pods).WithArguments("etcd-maps").Should(HaveEach(And(
				HaveField("Spec.NodeName", "node1"), HaveField("Labels", Not(HaveKey("shardplane.io/may-share"))))))
		}},
		{name: "spreads as the runbook says", run: func(g *WithT, p *hosted) {
			for _, ordinal := range []string{"1", "2"} {
				p.loseVolumes(g, "etcd-maps-"+ordinal)
				p.replacePod(g, "etcd-events-"+ordinal)
				g.Eventually(p.pods).WithArguments("etcd-maps").Should(HaveEach(Satisfy(isReady)))
				p.awaitSettled(g)
			}
			g.Expect(p.condition(v1alpha1.ConditionSurvivesNodeLoss)(g)).To(HavePrefix("False SingleMember: shard default"))
		}},
		{name: "gives up one member to a drain, and no second", run: drainTakesOneMember},
		{name: "waits for a node of its own, but not for ever", run: membersWaitForANode},
		{name: "stops demanding zones when no node has one", run: membersDoWithoutZones},
	})
}

func cordon(g Gomega, unschedulable bool, nodes ...string) {
	patch := map[bool]string{true: `{"spec":{"unschedulable":true}}`, false: `{"spec":{"unschedulable":false}}`}[unschedulable]
	for _, node := range nodes {
		patchNode(g, node, patch)
	}
}

func (p *hosted) memberOn(g Gomega, app, node string) *corev1.Pod {
	var found []corev1.Pod
	g.Expect(p.pods(g, app)).To(ContainElement(HaveField("Spec.NodeName", node), &found))
	return &found[0]
}

func (p *hosted) evict(pod *corev1.Pod) error {
	return kube.SubResource("eviction").Create(p.ctx, pod, &policyv1.Eviction{})
}

func unschedulable(why string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Reason", corev1.PodReasonUnschedulable), HaveField("Message", ContainSubstring(why)))))
}

func drainTakesOneMember(g *WithT, p *hosted) {
	drained := p.memberOn(g, "etcd-maps", "node3")
	cordon(g, true, "node3")
	g.Expect(p.evict(drained)).To(Succeed())
	g.Eventually(p.pod).WithArguments(drained.Name).Should(unschedulable("were unschedulable"))
	g.Eventually(p.condition(v1alpha1.ConditionSurvivesNodeLoss)).Should(HavePrefix("False MemberMissing: shard maps: 2 of its 3"))
	g.Expect(p.evict(p.memberOn(g, "etcd-maps", "node2"))).To(MatchError(ContainSubstring("disruption budget")))
	g.Expect(configMaps.write(p.ctx, p.api(g), "meanwhile")).To(Succeed())
	cordon(g, false, "node3")
	g.Eventually(p.pods).WithArguments("etcd-maps").Should(HaveEach(Satisfy(isReady)))
	p.awaitSettled(g)
}

// membersWaitForANode has a third node that takes no member, as a full one would. An autoscaler acts on such pods.
func membersWaitForANode(g *WithT, p *hosted) {
	onVolume, inMemory := p.memberOn(g, "etcd-maps", "node3"), p.memberOn(g, "etcd-events", "node3")
	blocker := restrictedPod(p.ns, "blocker", corev1.Container{Image: busybox, Command: []string{"sleep", "inf"}})
	blocker.Spec.NodeName, blocker.Spec.PriorityClassName = "node3", "shardplane-etcd"
	blocker.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
		TopologyKey:   corev1.LabelHostname,
		LabelSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "shardplane.io/shard", Operator: metav1.LabelSelectorOpExists}}},
	}}}}
	g.Expect(kube.Create(p.ctx, blocker)).To(Succeed())
	p.loseVolumes(g, onVolume.Name)
	g.Expect(p.evict(inMemory)).To(Succeed())
	waits := unschedulable("didn't match pod topology spread constraints")
	g.Eventually(p.pod).WithArguments(inMemory.Name).Should(waits)
	g.Consistently(p.pod, time.Minute, 5*time.Second).WithArguments(inMemory.Name).Should(waits)

	g.Eventually(p.pod).WithArguments(inMemory.Name).Should(HaveField("Spec.NodeName", BeElementOf("node1", "node2")))
	g.Eventually(p.events).WithArguments("SpreadWaived").Should(ContainElement(ContainSubstring(inMemory.Name + ", so it may now share a node")))
	g.Expect(p.pod(g, onVolume.Name)).To(waits, "a new volume would settle its place for good")

	g.Expect(kube.Delete(p.ctx, blocker, client.GracePeriodSeconds(0))).To(Succeed())
	p.replacePod(g, onVolume.Name) // the scheduler would take five minutes to notice that the blocker has gone
	g.Expect(p.pod(g, onVolume.Name).Spec.NodeName).To(Equal("node3"))
	p.awaitSettled(g)
}

func membersDoWithoutZones(g *WithT, p *hosted) {
	g.Expect(p.pod(g, "etcd-maps-2").Spec.TopologySpreadConstraints).To(HaveEach(HaveField("WhenUnsatisfiable", corev1.DoNotSchedule)))
	const label = `{"metadata": {"labels": {"topology.kubernetes.io/zone": %s}}}`
	for node, zone := range map[string]string{"node1": `"zone-a"`, "node2": `"zone-b"`, "node3": `"zone-c"`} {
		patchNode(g, node, fmt.Sprintf(label, "null"))
		defer patchNode(g, node, fmt.Sprintf(label, zone))
	}
	p.replacePod(g, "etcd-maps-2")
	p.awaitSettled(g)
}
