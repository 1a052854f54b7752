package local_test

import (
	"testing"

	. "github.com/onsi/gomega"
)

// This is the part of the package that `make test` runs, so it has a minute.
func TestQuickLifeOfAPlane(t *testing.T) {
	const threeForLeases = "{name: leases, replicas: 3, resources: [{apiGroup: coordination.k8s.io, resource: leases}]}"
	eventsShard := shardOf("events", "", "events")
	p := planeOf(t, eventsShard, threeForLeases)
	homes := map[string]string{"events": "events", "leases": "leases", "configmaps": "default", "secrets": "default"}

	t.Log("each kind lands in its shard")
	p.up()
	p.add("kept")
	kept := p.objects()
	p.Expect(kept).To(HaveLen(len(someKinds)))
	p.expectHomes(homes)

	t.Log("a kind moves to a new shard")
	p.wantShards(eventsShard, threeForLeases, shardOf("maps", "", "configmaps"))
	p.up()
	homes["configmaps"] = "maps"
	p.expectHomes(homes)
	p.Expect(p.objects()).To(Equal(kept))

	t.Log("a member that loses its data is replaced")
	cluster := p.cluster("leases")
	was := cluster.Observe(p.ctx())[0]
	p.loseData(was.Name)
	p.Eventually(func(g Gomega) {
		state := cluster.Observe(p.ctx())
		g.Expect(state.AllHealthy()).To(BeTrue(), state.Problems())
		g.Expect(state[0].ID).NotTo(Equal(was.ID))
	}).Should(Succeed())
	p.Expect(p.objects()).To(Equal(kept))

	t.Log("a restore goes back to the backup")
	key := p.newKey()
	url := p.backUp(key, t.TempDir())
	p.add("lost")
	p.run(key.restoreArgs(url)...)
	p.Expect(p.objects()).To(Equal(kept))
	p.expectHomes(homes)
}
