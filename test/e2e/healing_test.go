//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/support/shard"
)

// TestHealing breaks one plane in every way that takes pods. Any step runs alone, on a new plane.
func TestHealing(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for nodes to be missed")
	}
	reserveDoomed(t)
	newHosted(t, "testdata/healing.yaml").live(t, []step{
		{name: "replaces a damaged member", run: damagedMemberIsReplaced},
		{name: "replaces the member of a CORRUPT alarm", run: corruptMemberIsReplaced},
		{name: "reclaims a full database", run: historyIsReclaimed},
		{name: "names a full disk", run: fullDiskIsNamed},
		{name: "does without a node that is cut off", run: cutOffNodeIsDoneWithout},
		{name: "rebuilds a shard in memory", run: memoryShardIsRebuilt},
		{name: "waits for a person after a lost quorum", run: lostQuorumIsRecovered},
		{name: "puts back what was deleted", run: deletedObjectsComeBack},
		{name: "comes back from a backup", run: comesBackFromABackup},
		{name: "does not start an emptied shard", run: emptiedShardStaysDown},
	})
}

// mark writes an object, and returns a check that it is still there.
func (p *hosted) mark(g *WithT, k kind) (kept func(Gomega) bool) {
	name := "mark-" + rand.String(5)
	g.Eventually(func(g Gomega) error { return client.IgnoreAlreadyExists(k.write(p.ctx, p.api(g), name)) }).Should(Succeed())
	return func(g Gomega) bool {
		stored, err := k.stored(p.ctx, p.api(g))
		g.Expect(err).NotTo(HaveOccurred())
		return stored.Has(name)
	}
}

func (p *hosted) degraded() func(Gomega) string { return p.condition(v1alpha1.ConditionDegraded) }

// awaitSuccessor returns once a member votes under another ID than it had.
func (p *hosted) awaitSuccessor(g *WithT, name string, old etcdcluster.MemberState) {
	g.Eventually(func(g Gomega) etcdcluster.MemberState { return p.etcd(g, name).Observe(p.ctx).Member(old.Name) }).
		Should(And(HaveField("Healthy", true), HaveField("ID", Not(Equal(old.ID))), HaveField("ClusterID", old.ClusterID)))
}

// awaitIncarnation returns once a shard is whole as another cluster, at a higher revision.
func (p *hosted) awaitIncarnation(g *WithT, name string, old etcdcluster.MemberState) {
	g.Eventually(func(g Gomega) etcdcluster.State { return p.etcd(g, name).Observe(p.ctx) }).Should(HaveEach(
		And(HaveField("Healthy", true), HaveField("ClusterID", Not(Equal(old.ClusterID))), HaveField("Revision", BeNumerically(">", old.Revision+1e6)))))
}

// apiServer tells one run of it from the next.
func (p *hosted) apiServer(g Gomega) string {
	return p.pods(g, "kube-apiserver")[0].Status.ContainerStatuses[0].ContainerID
}

func damagedMemberIsReplaced(g *WithT, p *hosted) {
	p.given(g)
	kept, old := p.mark(g, leases), p.whole(g, edited)[0]
	p.tearLog(g, old.Name)
	p.awaitSuccessor(g, edited, old)
	g.Expect(kept(g)).To(BeTrue())
	g.Expect(p.beside(g, old.Name, "ls data.set-aside-*/member/snap/db")).To(ContainSubstring("set-aside"))
	g.Eventually(p.events).WithArguments("MemberReplaced").Should(ContainElement(ContainSubstring(old.Name)))
}

func corruptMemberIsReplaced(g *WithT, p *hosted) {
	p.given(g)
	containers.allow(deaths.LostLeases)
	kept, old := p.mark(g, leases), p.whole(g, edited)[1]
	g.Expect(p.etcd(g, edited).Call(old.Member, func(conn *grpc.ClientConn) error {
		_, err := pb.NewMaintenanceClient(conn).Alarm(p.ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_CORRUPT, MemberID: old.ID})
		return err
	})).To(Succeed())
	p.awaitSuccessor(g, edited, old)
	g.Expect(kept(g)).To(BeTrue())
}

func historyIsReclaimed(g *WithT, p *hosted) {
	p.given(g)
	containers.allow(deaths.LostLeases)
	kept, etcd := p.mark(g, leases), p.etcd(g, edited)
	g.Expect(etcd.Call(etcd.Members[0], func(conn *grpc.ClientConn) (err error) {
		for i := 0; i < 100 && err == nil; i++ {
			_, err = pb.NewKVClient(conn).Put(p.ctx, &pb.PutRequest{Key: []byte("junk"), Value: make([]byte, 1<<20)})
		}
		return err
	})).To(MatchError(ContainSubstring("space exceeded")))
	began := time.Now()
	p.mark(g, leases)
	p.t.Logf("it took writes again after %s", time.Since(began).Round(time.Second))
	g.Expect(kept(g)).To(BeTrue())
}

func fullDiskIsNamed(g *WithT, p *hosted) {
	p.given(g)
	const full = "etcd-maps-1"
	others := p.uids(g, "etcd-maps")
	delete(others, full)
	p.beside(g, full, `fallocate -l $(($(stat -f -c '%a * %S' .) - 30000000)) filler`)
	g.Expect(shardplane(p.ctx, "defrag", p.hcp.Name, "-n", p.ns, "--shard", "maps")).Error().To(MatchError(ContainSubstring("the volume of " + full + " has no room")))
	g.Eventually(p.degraded()).Should(HavePrefix("True DiskFull: shard maps: " + full + " has no room"))
	// Only the member that is full may be restarted, which empties it.
	g.Expect(p.rolloutCommand("restart", "--shard", "maps")).Error().NotTo(HaveOccurred())
	for name := range others {
		g.Expect(p.pod(g, name).CreationTimestamp.Time).To(BeTemporally(">", p.pod(g, full).CreationTimestamp.Time), "%s went before the full member was back", name)
	}
}

func cutOffNodeIsDoneWithout(g *WithT, p *hosted) {
	p.given(g)
	old := map[string]etcdcluster.MemberState{}
	for _, name := range []string{edited, "maps", "events"} {
		member := p.onDoomed(g, name)
		p.awaitSettled(g)
		old[name] = p.whole(g, name).Member(member)
	}
	lease, configMap, event := p.mark(g, leases), p.mark(g, configMaps), p.mark(g, events)
	apiServer, left := p.apiServer(g), string(p.pod(g, "etcd-events-0").UID)
	g.Expect(p.runningOnDoomed(g)).To(ContainSubstring(left))
	neighbour := newHosted(p.t, "testdata/day-two.yaml")

	cluster(g, "disconnect", doomed)
	began := time.Now()
	g.Expect(shardplane(p.ctx, "defrag", p.hcp.Name, "-n", p.ns, "--shard", edited)).Error().To(MatchError(ContainSubstring(old[edited].Name + " does not answer")))
	g.Expect(kube.Create(p.ctx, neighbour.hcp)).To(Succeed())
	g.Eventually(neighbour.condition(v1alpha1.ConditionEtcdAvailable)).Should(HavePrefix("True"))
	g.Expect(p.events(g, "ReplacingMember")).NotTo(ContainElement(ContainSubstring(old[edited].Name+" is on node")), "another plane had to wait for this one")
	g.Expect(kube.Delete(p.ctx, neighbour.hcp)).To(Succeed())

	g.Eventually(func(g Gomega) bool {
		pod := p.pod(g, "etcd-events-0")
		return pod.Spec.NodeName != doomed && isReady(*pod)
	}).Should(BeTrue())
	p.t.Logf("the only member of events served elsewhere %s after the cut", time.Since(began).Round(time.Second))
	g.Eventually(p.degraded()).Should(ContainSubstring(old[edited].Name + " is on node " + doomed))
	p.killOperator(g)
	p.awaitIncarnation(g, "events", old["events"])
	p.awaitSuccessor(g, edited, old[edited])
	p.awaitSuccessor(g, "maps", old["maps"])
	anew := p.mark(g, events)

	cluster(g, "connect", doomed)
	g.Eventually(p.runningOnDoomed).ShouldNot(ContainSubstring(left))
	p.awaitSettled(g)
	g.Expect([]bool{lease(g), configMap(g), event(g), anew(g), p.mark(g, events)(g)}).To(Equal([]bool{true, true, false, true, true}))
	g.Expect(p.apiServer(g)).To(Equal(apiServer))
}

func memoryShardIsRebuilt(g *WithT, p *hosted) {
	p.given(g)
	kept, old, apiServer := p.mark(g, configMaps), p.whole(g, "maps")[2], p.apiServer(g)
	expectEnded := p.watchControllers(g, p.rebuilds(g, "maps"))
	p.loseVolumes(g, "etcd-maps-0", "etcd-maps-1")
	expectEnded()
	p.awaitIncarnation(g, "maps", old)
	g.Eventually(kept).Should(BeTrue())
	g.Expect(p.events(g, "ShardRebuilt")).To(ContainElement(HavePrefix("shard maps: it was rebuilt from etcd-maps-2")))

	p.awaitSettled(g)
	old = p.whole(g, "maps")[0]
	p.loseVolumes(g, "etcd-maps-0", "etcd-maps-1", "etcd-maps-2")
	p.awaitIncarnation(g, "maps", old)
	g.Eventually(kept).Should(BeFalse())
	g.Expect(p.events(g, "ShardStartedEmpty")).To(ContainElement(HavePrefix("shard maps: it started again empty, so its configmaps are gone")))
	g.Expect(p.apiServer(g)).To(Equal(apiServer))
}

func lostQuorumIsRecovered(g *WithT, p *hosted) {
	p.given(g)
	kept, old := p.mark(g, leases), p.whole(g, edited)[1]
	p.loseVolumes(g, "etcd-leases-0", "etcd-leases-2")
	named := And(HavePrefix("True QuorumLost"), MatchRegexp(`the survivor is etcd-leases-1, at revision \d{16};`))
	g.Eventually(p.degraded()).Should(named)
	g.Consistently(p.degraded(), quietTime).Should(named)
	g.Expect(shardplane(p.ctx, "recover", p.hcp.Name, "-n", p.ns, "--shard", edited)).To(HavePrefix("shard leases: it was rebuilt from etcd-leases-1"))
	p.awaitIncarnation(g, edited, old)
	g.Eventually(kept).Should(BeTrue())

	p.t.Log("with a policy, nobody is asked")
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Healing.OnQuorumLoss = v1alpha1.RebuildOnQuorumLoss })
	defer p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Healing.OnQuorumLoss = "" })
	old = p.whole(g, edited)[0]
	p.loseVolumes(g, "etcd-leases-1", "etcd-leases-2")
	g.Eventually(p.events).WithArguments("ShardHalted").WithPolling(closely).Should(ContainElement(ContainSubstring("etcd-leases-1 is empty; etcd-leases-2 is empty")))
	p.killOperator(g)
	p.awaitIncarnation(g, edited, old)
	g.Eventually(kept).Should(BeTrue())
}

func deletedObjectsComeBack(g *WithT, p *hosted) {
	p.given(g)
	containers.allow(deaths.LostLeases)
	kept, before, authority := p.mark(g, leases), p.whole(g, edited), p.authorityIDs(g)["etcd-leases-peer-signer"]
	for _, object := range []client.Object{
		&corev1.ConfigMap{ObjectMeta: p.meta("shardplane-record")},
		&corev1.ConfigMap{ObjectMeta: p.meta("etcd-ca")},
		&corev1.Service{ObjectMeta: p.meta("etcd-client-leases")},
		&corev1.Service{ObjectMeta: p.meta("etcd-discovery-leases")},
		&corev1.Secret{ObjectMeta: p.meta("etcd-leases-server-tls")},
		&appsv1.StatefulSet{ObjectMeta: p.meta(editedApp)},
	} {
		g.Expect(kube.Get(p.ctx, p.key(object.GetName()), object)).To(Succeed())
		deleted := object.GetUID()
		g.Expect(kube.Delete(p.ctx, object)).To(Succeed())
		g.Eventually(func(g Gomega) {
			g.Expect(kube.Get(p.ctx, p.key(object.GetName()), object)).To(Succeed())
			g.Expect(object.GetUID()).NotTo(Equal(deleted))
		}).WithPolling(closely).Should(Succeed())
	}
	g.Eventually(func(g Gomega) []corev1.Pod { return p.pods(g, editedApp) }).Should(HaveEach(HaveField("DeletionTimestamp", Not(BeNil()))))
	p.awaitComplete(g)

	p.t.Log("with no trace of an authority left, the members restart on a new one")
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.PausedUntil = "true" })
	g.Eventually(p.condition(v1alpha1.ConditionProgressing)).Should(HavePrefix("False Paused"))
	for _, object := range []client.Object{
		&corev1.Secret{ObjectMeta: p.meta("etcd-leases-peer-signer")}, &corev1.Secret{ObjectMeta: p.meta("etcd-leases-peer-tls")}, &corev1.ConfigMap{ObjectMeta: p.meta("etcd-leases-trust")},
	} {
		g.Expect(kube.Delete(p.ctx, object)).To(Succeed())
	}
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.PausedUntil = "" })
	g.Eventually(p.authorityIDs).Should(HaveKeyWithValue("etcd-leases-peer-signer", Not(Equal(authority))))
	p.awaitComplete(g)
	g.Expect(memberIDs(p.whole(g, edited))).To(Equal(memberIDs(before)))
	g.Eventually(kept).Should(BeTrue())
}

func emptiedShardStaysDown(g *WithT, p *hosted) {
	p.given(g)
	old := p.whole(g, edited)[0]
	p.loseVolumes(g, shard.Shard{Name: edited}.Widest().MemberNames()...)
	refused := And(HavePrefix("True DataLost"), ContainSubstring("restore its volumes"))
	g.Eventually(p.degraded()).Should(refused)
	_, err := shardplane(p.ctx, "recover", p.hcp.Name, "-n", p.ns, "--shard", edited)
	g.Expect(err).To(MatchError(ContainSubstring("there is nothing to rebuild it from")))
	g.Eventually(p.degraded()).Should(refused)
	g.Expect(p.etcd(g, edited).Observe(p.ctx)).To(HaveEach(HaveField("Answers", false)))

	out, err := shardplane(p.ctx, "recover", p.hcp.Name, "-n", p.ns, "--shard", edited, "--from", v1alpha1.RecoverEmpty)
	g.Expect(strings.TrimSpace(string(out)), err).To(HavePrefix("shard leases: it started again empty"))
	p.awaitIncarnation(g, edited, old)
}
