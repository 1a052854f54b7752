//go:build e2e

package e2e

import (
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

// The classes of the test cluster. Only the last can expand a volume.
const (
	localClass      = "local"
	otherClass      = "other"
	expandableClass = "expandable"
)

func withClass(name string) specEdit {
	return func(spec *v1alpha1.HostedControlPlaneSpec) {
		editedShard(spec).Storage = &v1alpha1.ShardStorage{
			Type: v1alpha1.PersistentVolume, PersistentVolume: &v1alpha1.ShardPersistentVolume{StorageClassName: name},
		}
	}
}

func withLargerVolumes(spec *v1alpha1.HostedControlPlaneSpec) {
	spec.Etcd.Managed.Storage.PersistentVolume.Size.Add(resource.MustParse("1Gi"))
}

func (p *hosted) shardClaims(g Gomega, name string) []corev1.PersistentVolumeClaim {
	var list corev1.PersistentVolumeClaimList
	g.Expect(kube.List(p.ctx, &list, client.InNamespace(p.ns), client.MatchingLabels{shardLabel: name})).To(Succeed())
	return list.Items
}

// claimUIDs leaves out the claims that are being deleted.
func (p *hosted) claimUIDs(g Gomega, name string) map[string]types.UID {
	uids := map[string]types.UID{}
	for _, claim := range p.shardClaims(g, name) {
		if claim.DeletionTimestamp == nil {
			uids[claim.Name] = claim.UID
		}
	}
	return uids
}

// expectVolumes checks that each member mounts a claim of a class, and of the spec's size.
func (p *hosted) expectVolumes(g *WithT, name, class string) {
	size, pods := p.current(g).Spec.Etcd.Managed.Storage.PersistentVolume.Size, p.pods(g, p.shard(name).Names().Workload)
	g.Eventually(p.shardClaims).WithArguments(name).Should(HaveLen(len(pods)))
	for _, claim := range p.shardClaims(g, name) {
		g.Expect(claim.Spec.StorageClassName).To(HaveValue(Equal(class)), claim.Name)
		g.Expect(claim.Status.Capacity.Storage().Value()).To(Equal(size.Value()), claim.Name)
		g.Expect(pods).To(ContainElement(WithTransform(dataVolume, HaveField("PersistentVolumeClaim.ClaimName", claim.Name))))
	}
}

func dataVolume(pod corev1.Pod) corev1.VolumeSource {
	for _, volume := range pod.Spec.Volumes {
		if volume.Name == "data" {
			return volume.VolumeSource
		}
	}
	return corev1.VolumeSource{}
}

// expectReplaced checks that the edited shard's members, and their claims, are all new after change.
func (p *hosted) expectReplaced(g *WithT, change func()) {
	ids, claims := memberIDs(p.whole(g, edited)), p.claimUIDs(g, edited)
	change()
	g.Expect(memberIDs(p.whole(g, edited))).To(And(HaveLen(len(ids)), HaveEach(Not(BeElementOf(ids)))))
	g.Expect(alike(claims, p.claimUIDs(g, edited))).To(BeEmpty())
}

// expectKept checks that change leaves a shard the members, pods and claims that it had.
func (p *hosted) expectKept(g *WithT, name string, change func()) {
	app := p.shard(name).Names().Workload
	ids, pods, claims := memberIDs(p.whole(g, name)), p.uids(g, app), p.claimUIDs(g, name)
	change()
	g.Expect(memberIDs(p.whole(g, name))).To(Equal(ids))
	g.Expect(p.uids(g, app)).To(Equal(pods))
	g.Expect(p.claimUIDs(g, name)).To(Equal(claims))
}

func largerVolumesReplace(g *WithT, p *hosted) {
	p.given(g, withMembers(3), withClass(localClass))
	old := p.claimUIDs(g, edited)
	left := func(g Gomega) int { return len(alike(old, p.claimUIDs(g, edited))) }
	disturb := func() {
		p.edit(g, withLargerVolumes)
		// The first member has just given up its claim, and then the second has an empty one.
		g.Eventually(left).WithPolling(closely).Should(Equal(2))
		p.killOperator(g)
		g.Eventually(func(g Gomega) {
			g.Expect(left(g)).To(BeNumerically("<", 2))
			g.Expect(p.claimUIDs(g, edited)).To(HaveLen(3))
		}).WithPolling(closely).Should(Succeed())
		p.killOperator(g)
	}
	p.expectKept(g, shard.Default, func() {
		p.expectReplaced(g, func() { p.judged(g, disturb) })
	})
	p.expectVolumes(g, edited, localClass)
	p.expectVolumes(g, shard.Default, expandableClass)
}

func largerVolumesExpand(g *WithT, p *hosted) {
	p.given(g, withMembers(3), withClass(expandableClass))
	p.expectKept(g, edited, func() { p.change(g, withLargerVolumes) })
	p.expectVolumes(g, edited, expandableClass)
	hcp := p.current(g)
	g.Expect(hcp.Status.VolumeSize.Value()).To(Equal(hcp.Spec.Etcd.Managed.Storage.PersistentVolume.Size.Value()))
}

func movesToMemoryAndBack(g *WithT, p *hosted) {
	p.given(g, withMembers(3), withClass(localClass))
	p.expectReplaced(g, func() {
		p.change(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
			editedShard(spec).Storage = &v1alpha1.ShardStorage{Type: v1alpha1.EmptyDir}
		})
	})
	g.Expect(p.pods(g, editedApp)).To(HaveEach(WithTransform(dataVolume, HaveField("EmptyDir.Medium", corev1.StorageMediumMemory))))
	g.Eventually(p.shardClaims).WithArguments(edited).Should(BeEmpty())

	p.expectReplaced(g, func() { p.change(g, withClass(localClass)) })
	p.expectVolumes(g, edited, localClass)
}

func missingClassIsCorrected(g *WithT, p *hosted) {
	p.given(g, withMembers(3), withClass(localClass))
	p.expectKept(g, edited, func() {
		p.underWrites(g, func() {
			p.edit(g, withClass("no-such-class"))
			blocked := And(HavePrefix("True ChangeBlocked"), ContainSubstring("no-such-class"))
			g.Eventually(p.condition(v1alpha1.ConditionDegraded)).Should(blocked)
			g.Consistently(p.condition(v1alpha1.ConditionDegraded), quietTime, "1s").Should(blocked)
			g.Expect(p.rolloutCommand("status")).Error().To(MatchError(ContainSubstring("no-such-class")))
		}, configMaps, leases)
	})

	p.expectReplaced(g, func() { p.change(g, withClass(expandableClass)) })
	p.expectVolumes(g, edited, expandableClass)
}

func singleMemberMoves(g *WithT, p *hosted) {
	p.given(g, withMembers(1), withClass(expandableClass))
	cluster, claims := p.etcd(g, edited), p.claimUIDs(g, edited)
	p.expectReplaced(g, func() {
		p.judged(g, func() {
			p.edit(g, withClass(otherClass))
			g.Eventually(func(g Gomega) int {
				if len(alike(claims, p.claimUIDs(g, edited))) == 0 {
					StopTrying("it gave up its volume before it was seen in company").Now()
				}
				return cluster.Observe(p.ctx).Voters()
			}).WithPolling(closely).Should(Equal(3))
		})
	})
	p.expectMembers(g, edited, 1)
	p.expectVolumes(g, edited, otherClass)
}
