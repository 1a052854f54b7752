//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/test/internal/symptoms"
)

// TestSingleMembers takes the only member of a shard away. Any step runs alone, on a new plane.
func TestSingleMembers(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a node to be missed")
	}
	reserveDoomed(t)
	newHosted(t, "testdata/single.yaml").live(t, []step{
		{name: "stops the controllers unless only Events are lost", run: controllersStopForAnEmptiedShard},
		{name: "pages for a drained member", run: drainedMemberPages},
		{name: "pages for controllers without Leases", run: refusedLeasesPage},
		{name: "waits for a node that is off", run: poweredOffNodeIsWaitedFor},
		{name: "gives up a node on request", run: poweredOffNodeIsGivenUp},
	})
}

const onlyLeases = "etcd-leases-0"

// givenLeasesOnDoomed is given for a plane whose Leases have their only volume on that node.
func (p *hosted) givenLeasesOnDoomed(g *WithT) {
	func() {
		for _, node := range []string{"node1", "node2"} {
			patchNode(g, node, `{"spec":{"unschedulable":true}}`)
			defer patchNode(g, node, `{"spec":{"unschedulable":false}}`)
		}
		g.Expect(client.IgnoreAlreadyExists(kube.Create(p.ctx, p.hcp.DeepCopy()))).To(Succeed())
		g.Eventually(func(g Gomega) string { return p.pod(g, onlyLeases).Spec.NodeName }).Should(Equal(doomed))
	}()
	p.awaitComplete(g)
}

// watchControllers returns a check that waits for the record to let data go back, and expects the
// pods that the controllers have now to have ended by then.
func (p *hosted) watchControllers(g *WithT, goesBack func(*record.Record) bool) (expectEnded func()) {
	before := p.uids(g, kubebin.ControllerManager, kubebin.Scheduler)
	g.Expect(before).NotTo(BeEmpty())
	return func() {
		g.Eventually(p.savedRecord).WithPolling(closely).Should(Satisfy(goesBack))
		for _, pod := range append(p.pods(g, kubebin.ControllerManager), p.pods(g, kubebin.Scheduler)...) {
			if before[pod.Name] == pod.UID {
				g.Expect(pod.Status.Phase).To(BeElementOf(corev1.PodSucceeded, corev1.PodFailed), "%s may have seen the data go back", pod.Name)
			}
		}
	}
}

// rebuilds is true from when a shard's next incarnation is ordered.
func (p *hosted) rebuilds(g *WithT, name string) func(*record.Record) bool {
	former := p.savedRecord(g).Shard(name).Incarnation.Token
	return func(rec *record.Record) bool {
		return rec.Shard(name).Phase == record.Rebuilding || rec.Shard(name).Incarnation.Token != former
	}
}

func controllersStopForAnEmptiedShard(g *WithT, p *hosted) {
	p.givenLeasesOnDoomed(g)
	apiServer, controllers := p.apiServer(g), p.uids(g, kubebin.ControllerManager, kubebin.Scheduler)
	emptied := p.rebuilds(g, "events")
	p.replacePod(g, "etcd-events-0")
	g.Eventually(p.savedRecord).Should(Satisfy(emptied))
	p.awaitSettled(g)
	g.Expect(p.uids(g, kubebin.ControllerManager, kubebin.Scheduler)).To(Equal(controllers))

	expectEnded := p.watchControllers(g, p.rebuilds(g, "maps"))
	p.loseVolumes(g, "etcd-maps-0")
	expectEnded()
	p.killOperator(g)
	g.Eventually(p.savedRecord).ShouldNot(Satisfy((*record.Record).HoldsControllers))
	p.awaitSettled(g)
	g.Eventually(func(g Gomega) (bool, error) {
		stored, err := configMaps.stored(p.ctx, p.api(g))
		return stored.Has("kube-root-ca.crt"), err
	}).Should(BeTrue(), "the new controller manager makes it again")
	g.Expect(p.apiServer(g)).To(Equal(apiServer))
}

// powerOffLeases returns what status then says.
func (p *hosted) powerOffLeases(g *WithT) OmegaMatcher {
	cluster(g, "power-off", doomed)
	outOfReach := And(HavePrefix("True QuorumLost"), ContainSubstring(doomed), ContainSubstring("out of reach"))
	g.Eventually(p.degraded()).Should(outOfReach)
	g.Eventually(p.symptoms).Should(Equal(symptoms.VolumeOutOfReach))
	return outOfReach
}

func poweredOffNodeIsWaitedFor(g *WithT, p *hosted) {
	p.givenLeasesOnDoomed(g)
	kept, old, member := p.mark(g, leases), p.whole(g, edited)[0], p.pod(g, onlyLeases).UID
	outOfReach := p.powerOffLeases(g)
	for _, from := range []string{v1alpha1.RecoverFromNewest, onlyLeases} {
		g.Expect(p.command("recover", "--shard", edited, "--from", from)).Error().To(MatchError(ContainSubstring("out of reach")))
	}
	g.Consistently(p.degraded(), 2*p.hcp.Spec.Healing.ReplaceAfter.Duration).Should(outOfReach)
	g.Expect(p.savedRecord(g).Shard(edited).Phase).To(Equal(record.Formed))
	g.Expect(p.pod(g, onlyLeases).UID).To(Equal(member))

	cluster(g, "power-on", doomed)
	p.awaitSettled(g)
	g.Eventually(kept).Should(BeTrue())
	g.Expect(p.whole(g, edited)[0].ClusterID).To(Equal(old.ClusterID))
}

func poweredOffNodeIsGivenUp(g *WithT, p *hosted) {
	p.givenLeasesOnDoomed(g)
	old := p.whole(g, edited)[0]
	p.powerOffLeases(g)
	g.Expect(p.command("recover", "--shard", edited, "--from", v1alpha1.RecoverEmpty)).To(HavePrefix("shard leases: it started again empty"))
	p.awaitIncarnation(g, edited, old)
	p.awaitSettled(g)
}
