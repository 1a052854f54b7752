//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

// TestHighlyAvailablePlane runs three of everything, with the longest shard name there can be.
func TestHighlyAvailablePlane(t *testing.T) {
	newHosted(t, "testdata/highly-available.yaml").live(t, []step{
		{name: "turns Available", run: becomesAvailable},
		{name: "spreads each shard over the nodes", run: membersAreSpread},
		{name: "lets one member go at a time", run: budgetAllowsOne},
		{name: "takes back a memory-backed member", run: memoryMemberRejoins},
		{name: "leaves nothing when told to", run: deletionWipesData},
	})
}

func membersAreSpread(g *WithT, p *hosted) {
	var nodes corev1.NodeList
	g.Expect(kube.List(p.ctx, &nodes)).To(Succeed())
	for _, s := range shard.FromSpec(&p.hcp.Spec) {
		used := sets.New[string]()
		for _, pod := range p.pods(g, s.Names().Workload) {
			used.Insert(pod.Spec.NodeName)
		}
		g.Expect(used).To(HaveLen(min(int(s.Replicas), len(nodes.Items))), "shard %s", s.Name)
	}
}

func budgetAllowsOne(g *WithT, p *hosted) {
	evict := func(name string) error {
		return kube.SubResource("eviction").Create(p.ctx, &corev1.Pod{ObjectMeta: p.meta(name)}, &policyv1.Eviction{})
	}
	p.underWrites(g, func() {
		g.Eventually(evict).WithArguments("etcd-0").Should(Succeed())
		g.Expect(evict("etcd-1")).To(MatchError(apierrors.IsTooManyRequests, "IsTooManyRequests"))
		g.Eventually(p.condition(v1alpha1.ConditionProgressing)).Should(HavePrefix("True"))
		p.awaitSettled(g)
	}, configMaps)
	g.Expect(kube.Get(p.ctx, p.key("kube-apiserver-1"), &policyv1.PodDisruptionBudget{})).To(Succeed())
}

func memoryMemberRejoins(g *WithT, p *hosted) {
	s := shard.FromSpec(&p.hcp.Spec)[1]
	g.Expect(client.IgnoreAlreadyExists(leases.write(p.ctx, p.api(g), "early"))).To(Succeed())
	before := p.whole(g, s.Name)[0]
	p.underWrites(g, func() { p.replacePod(g, before.Name) }, leases)
	g.Expect(p.whole(g, s.Name)[0].ClusterID).To(Equal(before.ClusterID))
	g.Expect(countKeys(p.ctx, p.etcd(g, s.Name), 0, "/kubernetes.io/leases/default/early")).To(BeEquivalentTo(1))
}
