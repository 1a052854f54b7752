//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/status"
)

func withStrategy(strategy *v1alpha1.UpdateStrategy) specEdit {
	return func(spec *v1alpha1.HostedControlPlaneSpec) { editedShard(spec).UpdateStrategy = strategy }
}

func withPartition(ordinal int32) specEdit {
	return withStrategy(&v1alpha1.UpdateStrategy{Type: v1alpha1.RollingUpdateStrategy, RollingUpdate: &v1alpha1.RollingUpdate{Partition: &ordinal}})
}

// expectRolledOut checks that every member runs with the spec's quota.
func (p *hosted) expectRolledOut(g *WithT) {
	quota := p.wantedQuota(g)
	g.Expect(p.runningQuotas(g)).To(HaveExactElements(quota, quota, quota))
	s := p.shardStatus(g, edited)
	g.Expect(s).To(And(HaveField("UpdatedReplicas", int32(3)), HaveField("CurrentReplicas", int32(3)), HaveField("CurrentRevision", s.UpdateRevision)))
}

const podSettings = `
resources:
  requests: {cpu: 120m, memory: 300Mi}
patches:
- strategicMerge:
    spec:
      containers:
      - name: companion
        image: ` + busybox + `
        command: [sh, -c, "trap exit TERM; sleep inf & wait"]
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`

func podSettingsRollOut(g *WithT, p *hosted) {
	p.given(g, withMembers(3))
	state, others := p.whole(g, edited), p.uids(g, "etcd", "kube-apiserver")
	scheduling := &v1alpha1.EtcdScheduling{
		NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
		Tolerations:  []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}},
	}
	settings := &v1alpha1.PodSettings{}
	g.Expect(yaml.UnmarshalStrict([]byte(podSettings), settings)).To(Succeed())

	p.judged(g, func() {
		order := p.watchRestarts(g, editedApp, func() {
			p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
				withMoreQuota(spec)
				editedShard(spec).Scheduling, editedShard(spec).Pods = scheduling, settings
			})
		})
		g.Expect(order[2]).To(Equal(leaderName(state)), "the leader goes last")
	})
	p.expectRolledOut(g)
	for _, pod := range p.pods(g, editedApp) {
		g.Expect(pod.Spec.NodeSelector).To(Equal(scheduling.NodeSelector))
		g.Expect(pod.Spec.Tolerations).To(ContainElements(scheduling.Tolerations))
		g.Expect(pod.Spec.Containers).To(ContainElement(And(HaveField("Name", "etcd"), HaveField("Resources.Requests", BeComparableTo(settings.Resources.Requests)))))
		g.Expect(p.runIn(p.key(pod.Name), "companion", "hostname")).To(HavePrefix(pod.Name))
	}
	g.Expect(p.events(g, "LeaderMoved")).To(ContainElement(ContainSubstring("from " + leaderName(state))))
	g.Expect(memberIDs(p.whole(g, edited))).To(Equal(memberIDs(state)))
	g.Expect(p.uids(g, "etcd", "kube-apiserver")).To(Equal(others))
}

func strategiesHoldMembers(g *WithT, p *hosted) {
	p.given(g, withMembers(3))
	old := p.runningQuotas(g)[0]
	expectHeld := func(updated int32, quotas ...int64) {
		g.Eventually(func(g Gomega) {
			g.Expect(p.phase(g, edited)).To(HavePrefix("Held"))
			g.Expect(p.shardStatus(g, edited)).To(And(HaveField("UpdatedReplicas", updated), HaveField("CurrentReplicas", 3-updated)))
		}).Should(Succeed())
		g.Consistently(p.membersAway, quietTime, "1s").Should(BeEmpty())
		g.Expect(p.runningQuotas(g)).To(Equal(quotas))
		g.Expect(p.rolloutCommand("status", "--shard", edited)).To(HavePrefix("shard leases: Held"))
		g.Expect(p.condition(v1alpha1.ConditionProgressing)(g)).To(HavePrefix("False"))
	}
	p.judged(g, func() {
		p.edit(g, allEdits(withMoreQuota, withStrategy(&v1alpha1.UpdateStrategy{Type: v1alpha1.OnDeleteStrategy})))
		wanted := p.wantedQuota(g)
		g.Eventually(p.phase).WithArguments(edited).Should(HavePrefix("Held"))
		g.Expect(p.runningQuotas(g)).To(HaveEach(old))
		p.replacePod(g, editedApp+"-0")
		expectHeld(1, wanted, old, old)

		p.edit(g, withPartition(2))
		expectHeld(2, wanted, old, wanted)

		p.edit(g, withPartition(0))
	})
	p.expectRolledOut(g)
}

func (p *hosted) revisions(g Gomega, flags ...string) []status.Revision {
	out, err := p.rolloutCommand("history", append(flags, "--shard", edited, "-o", "json")...)
	g.Expect(err).NotTo(HaveOccurred())
	var history status.History
	g.Expect(json.Unmarshal([]byte(out), &history)).To(Succeed())
	return history.Revisions
}

func undoIsNotFought(g *WithT, p *hosted) {
	p.given(g, withMembers(3))
	if len(p.revisions(g)) < 2 {
		p.given(g, withMoreQuota)
	}
	history, spec := p.revisions(g), p.current(g).Spec
	previous, newest := history[len(history)-2], history[len(history)-1]
	g.Expect(newest).To(And(HaveField("Members", HaveLen(3)), HaveField("Changes", Not(BeEmpty()))))
	g.Expect(previous.Members).To(BeEmpty())
	template := p.revisions(g, "--revision", strconv.FormatInt(previous.Number, 10))[0].Template

	p.judged(g, func() {
		g.Expect(p.rolloutCommand("undo", "--shard", edited)).To(HavePrefix("shard leases: Complete"))
		undone := p.uids(g, editedApp)
		p.killOperator(g)
		g.Consistently(p.membersAway, quietTime, "1s").Should(BeEmpty())
		g.Expect(p.uids(g, editedApp)).To(Equal(undone))
	})
	g.Expect(p.pods(g, editedApp)).To(HaveEach(HaveField("Labels", HaveKeyWithValue(appsv1.StatefulSetRevisionLabel, previous.Name))))
	for _, quota := range p.runningQuotas(g) {
		g.Expect(template.Spec.InitContainers).To(ContainElement(HaveField("Args", ContainElement(fmt.Sprint("--quota-bytes=", quota)))))
	}
	g.Expect(p.shardStatus(g, edited)).To(And(HaveField("UpdateRevision", previous.Name), HaveField("Undo.Phase", v1alpha1.RequestSucceeded)))
	g.Expect(p.current(g).Spec).To(BeComparableTo(spec))
}

func (p *hosted) evictMember(name string, uid types.UID) error {
	return kube.SubResource("eviction").Create(p.ctx, &corev1.Pod{ObjectMeta: p.meta(name)},
		&policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}}})
}

func evictionsDuringRollout(g *WithT, p *hosted) {
	p.given(g, withMembers(3))
	leader, old := leaderName(p.whole(g, edited)), p.uids(g, editedApp)
	p.judged(g, func() {
		p.edit(g, withMoreQuota)
		g.Eventually(p.membersAway).WithPolling(closely).ShouldNot(BeEmpty())
		// Like a drain, it asks until the budget allows. That takes the leader out of its turn.
		refused := 0
		g.Eventually(func() error {
			err := p.evictMember(leader, old[leader])
			if apierrors.IsTooManyRequests(err) {
				refused++
			} else if err != nil {
				return StopTrying("the leader was not evicted during the rollout").Wrap(err)
			}
			return err
		}).WithPolling(closely).Should(Succeed())
		g.Expect(refused).To(BeNumerically(">", 0), "the budget holds the leader while another member is away")
	})
	p.expectRolledOut(g)
}

func restartsOnRequest(g *WithT, p *hosted) {
	p.given(g, withMembers(3))
	before, others := p.uids(g, editedApp, "kube-apiserver"), p.uids(g, "etcd")
	p.judged(g, func() {
		g.Expect(p.rolloutCommand("restart", "--shard", edited, "--component", "kube-apiserver")).To(And(
			ContainSubstring("shard leases: Complete"), ContainSubstring("kube-apiserver: Complete")))
		g.Expect(alike(before, p.uids(g, editedApp))).To(BeEmpty(), "the command ends only with the rollout")
		g.Eventually(func(g Gomega) []string { return alike(before, p.uids(g, "kube-apiserver")) }).Should(BeEmpty())
	})
	g.Expect(p.uids(g, "etcd")).To(Equal(others))
}

func badImageIsCorrected(g *WithT, p *hosted) {
	const image = "registry.invalid/etcd:missing"
	p.given(g, withMembers(3))
	before := p.uids(g, editedApp)
	p.judged(g, func() {
		p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
			// The image is that of all shards, and the default one has no member to spare.
			spec.Images.Etcd, spec.Etcd.Managed.UpdateStrategy = image, &v1alpha1.UpdateStrategy{Type: v1alpha1.OnDeleteStrategy}
		})
		g.Expect(p.rolloutCommand("status", "--shard", edited)).Error().To(MatchError(And(ContainSubstring("is stalled"), ContainSubstring(image))))
		g.Expect(p.condition(v1alpha1.ConditionDegraded)(g)).To(And(HavePrefix("True"), ContainSubstring(image)))
		g.Expect(alike(before, p.uids(g, editedApp))).To(HaveLen(2), "the rollout stops at the first member")

		p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
			spec.Images.Etcd, spec.Etcd.Managed.UpdateStrategy = "", nil
			withMoreQuota(spec)
		})
	})
	p.expectRolledOut(g)
}

// rolloutOutlivesOperator holds each eviction back with a second budget, so that every kill comes at its step.
func rolloutOutlivesOperator(g *WithT, p *hosted) {
	p.given(g, withMembers(3))
	leader, old := leaderName(p.whole(g, edited)), p.uids(g, editedApp)
	gate := &policyv1.PodDisruptionBudget{ObjectMeta: p.meta("gate"), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": editedApp}}, MaxUnavailable: new(intstr.FromInt32(0)),
	}}
	untouched := func(g Gomega) []string {
		away := p.membersAway(g)
		return slices.DeleteFunc(alike(old, p.uids(g, editedApp)), func(name string) bool { return slices.Contains(away, name) })
	}
	leaderNow := func(g Gomega) string { return leaderName(p.etcd(g, edited).Observe(p.ctx)) }

	p.judged(g, func() {
		g.Expect(kube.Create(p.ctx, gate.DeepCopy())).To(Succeed())
		p.edit(g, withMoreQuota)
		for left := 3; left > 0; left-- {
			g.Eventually(p.membersAway).Should(BeEmpty())
			g.Eventually(p.holder).WithArguments(p.key(p.shard(edited).Names().Lease)).WithPolling(closely).Should(HaveSuffix("/restart"))
			if left == 1 {
				g.Eventually(leaderNow).ShouldNot(BeElementOf(leader, ""), "leadership moves before the leader's eviction")
			}
			p.killOperator(g)
			g.Expect(untouched(g)).To(HaveLen(left))

			g.Expect(kube.Delete(p.ctx, gate)).To(Succeed())
			g.Eventually(untouched).WithPolling(closely).Should(HaveLen(left - 1))
			if left > 1 {
				g.Expect(kube.Create(p.ctx, gate.DeepCopy())).To(Succeed())
				g.Expect(leaderNow(g)).To(Equal(leader), "the next kill comes before the leader's move")
			}
			p.killOperator(g)
		}
	})
	p.expectRolledOut(g)
}
