//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/support/shard"
	seeding "github.com/shardplane/shardplane/test/internal/seed"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

const leasesKind = "leases.coordination.k8s.io"

// TestMoves edits the shards of a plane that has three of everything.
func TestMoves(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	newHosted(t, "testdata/unsharded.yaml").live(t, []step{
		{name: "starts with one shard", run: becomesAvailable},
		{name: "gets a shard for Leases", run: leasesGetAShard},
		{name: "refuses a shard without room", run: lackOfRoomBlocks},
		{name: "adds a shard and a kind while parts of it are killed", run: movesThroughKills},
		{name: "passes a fence with mover and operator dead, and gives up", run: deadlineHoldsAlone},
		{name: "gives up when it is paused", run: pauseGivesUp},
		{name: "moves every kind, to a new default shard too, and no client notices", run: movesUnnoticed},
	})
}

func leasesGetAShard(g *WithT, p *hosted) {
	edit, members := withShards(apart("hot", leasesKind)), p.uids(g, "etcd")
	edited := p.hcp.DeepCopy()
	edit(&edited.Spec)
	text, err := yaml.Marshal(edited)
	g.Expect(err).NotTo(HaveOccurred())
	file := filepath.Join(p.t.TempDir(), "plane.yaml")
	g.Expect(os.WriteFile(file, text, 0o600)).To(Succeed())
	g.Expect(shardplane(p.ctx, "plan", p.hcp.Name, "-n", p.ns, "-f", file)).To(MatchRegexp(`default +hot +[1-9]\d* .* leases`))

	var routed map[string]types.UID
	logged := len(p.operatorLog(g))
	p.reshard(g, reshard{edit: edit, rolls: true, moves: []traffic.Kind{traffic.Leases}, meanwhile: func() {
		p.awaitMove(g, v1alpha1.MovePreparing)
		routed = p.uids(g, "kube-apiserver")
		g.Expect(shardplane(p.ctx, "rollout", "status", p.hcp.Name, "-n", p.ns)).To(ContainSubstring("shard hot: Complete"))
	}})
	g.Expect(p.uids(g, "etcd")).To(Equal(members), "a source is not restarted")
	g.Expect(p.uids(g, "kube-apiserver")).To(Equal(routed), "once they have the router, the apiservers do not roll")
	done := p.move(g)
	g.Expect(done.KeysCopied).To(BeNumerically(">=", 5))
	g.Expect(p.events(g, "MoveSucceeded")).To(ConsistOf(ContainSubstring("with a pause of " + done.PauseDuration.Duration.String())))
	g.Expect(p.operatorMetrics(g)).To(ContainSubstring(`shardplane_move_pause_seconds{namespace=%q,plane=%q} %v`, p.ns, p.hcp.Name, done.PauseDuration.Seconds()))

	told := p.operatorLog(g)[logged:]
	p.t.Logf("the operator logged %d lines for the move", len(told))
	g.Expect(told).To(ContainElement(ContainSubstring("reason=MoveSucceeded")))
	g.Expect(told).NotTo(ContainElement(ContainSubstring("level=ERROR")))
	g.Expect(len(told)).To(BeNumerically("<=", 40), "a move fits one screen: %q", told)
}

// ballast makes the copy of ConfigMaps last, under a limit.
var ballast = seeding.ConfigMaps{Namespace: metav1.NamespacePublic, Count: 150, Size: 100 << 10}

func limitedTo(rate string) specEdit {
	return func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.Etcd.Managed.Moves.BytesPerSecond = new(resource.MustParse(rate))
	}
}

func (p *hosted) plant(g Gomega, objects seeding.ConfigMaps) {
	cluster := p.etcd(g, p.savedRecord(g).Now().Of("configmaps").Name)
	g.Expect(cluster.Call(cluster.Members[0], func(conn *grpc.ClientConn) error { return objects.Write(p.ctx, conn, "/registry") })).To(Succeed())
}

func lackOfRoomBlocks(g *WithT, p *hosted) {
	p.plant(g, ballast)
	was, small := p.current(g).Spec.Etcd.Managed.Shards, apart("maps", "configmaps")
	small.Quota = new(resource.MustParse("16Mi"))
	p.edit(g, withShards(was[0], small))
	g.Eventually(p.condition(v1alpha1.ConditionDegraded)).Should(MatchRegexp("^True MoveBlocked: .*shard maps would need about .* raise the quota"))
	p.expectNothingLeft(g)
	p.edit(g, withShards(was...))
	p.awaitSettled(g)
}

func (p *hosted) awaitCopying(g *WithT) {
	g.Eventually(p.move).WithPolling(closely).Should(And(HaveField("Phase", v1alpha1.MoveCopying), HaveField("KeysCopied", BeNumerically(">", 10))))
}

func (p *hosted) crash(g Gomega, selector client.MatchingLabels) {
	var pods corev1.PodList
	g.Expect(kube.List(p.ctx, &pods, client.InNamespace(p.ns), selector)).To(Succeed())
	g.Expect(pods.Items).NotTo(BeEmpty())
	g.Expect(kube.Delete(p.ctx, &pods.Items[0], client.GracePeriodSeconds(1))).To(Succeed())
}

func movesThroughKills(g *WithT, p *hosted) {
	p.reshard(g, reshard{
		edit:  allEdits(limitedTo("512Ki"), withShards(apart("hot", leasesKind, "configmaps"), inMemory(apart("noisy", "events")))),
		moves: []traffic.Kind{traffic.Leases, traffic.ConfigMaps, traffic.Events},
		meanwhile: func() {
			p.awaitCopying(g)
			for _, app := range []string{moverName, "etcd", "etcd2-hot", "kube-apiserver"} {
				p.crash(g, client.MatchingLabels{"app": app})
			}
			p.killOperator(g)
		},
	})
	g.Expect(ballast.Check(p.ctx, p.api(g))).To(Succeed())
}

func deadlineHoldsAlone(g *WithT, p *hosted) {
	was := p.current(g).Spec.Etcd.Managed.Shards
	p.reshard(g, reshard{givenUp: true, unnoticed: true, edit: allEdits(limitedTo("128Ki"), withShards(apart("hot", leasesKind), was[1], apart("maps", "configmaps"))), meanwhile: func() {
		p.awaitCopying(g)
		g.Eventually(p.move).Should(HaveField("KeysCopied", BeNumerically(">", 25)), "the routers have heard of the move by then")
		defer p.stopOperator(g)()
		p.scale(g, p.key(moverName), 0)

		// The test stands in for a mover that dies with its fence up.
		reach := func(name string) *grpc.ClientConn {
			conn, err := p.etcd(g, name).Reach(p.ctx, nil)
			g.Expect(err).NotTo(HaveOccurred())
			p.t.Cleanup(func() { _ = conn.Close() })
			return conn
		}
		rec := p.savedRecord(g)
		ballot := fence.Ballot{Conn: reach(shard.Default), Layout: rec.Moves.Layout, Arbiter: rec.Move.Arbiter}
		g.Eventually(p.pods).WithArguments(moverName).Should(BeEmpty())
		state, err := ballot.Read(p.ctx)
		g.Expect(err).NotTo(HaveOccurred())
		term, err := ballot.Claim(p.ctx, state)
		g.Expect(err).NotTo(HaveOccurred())
		hold, err := fence.Source{Conn: reach("hot"), Layout: ballot.Layout}.Hold(p.ctx)
		g.Expect(err).NotTo(HaveOccurred())
		api := p.api(g)
		ticket, err := term.Open(p.ctx)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(hold.Raise(p.ctx, keyspace.Ranges{keyspace.Folder("/registry/configmaps")})).Error().NotTo(HaveOccurred())
		began := time.Now()
		g.Expect(leases.write(p.ctx, api, "not-fenced")).To(Succeed())
		g.Expect(configMaps.write(p.ctx, api, "fenced")).To(Succeed())
		p.t.Logf("the fence held a write for %s", time.Since(began).Round(100*time.Millisecond))
		g.Expect(ticket.Commit(p.ctx, fence.Verdict{Committed: true})).To(MatchError(fence.ErrOvertaken))
		p.edit(g, withShards(was...))
	}})
}

func pauseGivesUp(g *WithT, p *hosted) {
	was := p.current(g).Spec.Etcd.Managed.Shards
	p.edit(g, withShards(apart("hot", leasesKind), was[1], apart("maps", "configmaps")))
	p.awaitCopying(g)
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.PausedUntil = "true" })
	g.Expect(p.awaitMove(g, v1alpha1.MoveGivingUp).Message).To(ContainSubstring("the plane was paused"))
	p.edit(g, allEdits(withShards(was...), func(spec *v1alpha1.HostedControlPlaneSpec) { spec.PausedUntil = "" }))
	p.awaitMove(g, v1alpha1.MoveGivenUp)
	p.awaitSettled(g)
	p.expectNothingLeft(g)
}

func movesUnnoticed(g *WithT, p *hosted) {
	noisy := inMemory(apart("noisy", "events", leasesKind))
	noisy.Storage.AllowDataLoss = true
	p.reshard(g, reshard{
		edit:      allEdits(limitedTo("1Gi"), withShards(noisy)),
		moves:     []traffic.Kind{traffic.Leases, traffic.ConfigMaps, traffic.Events, traffic.PodTemplates, traffic.Services},
		unnoticed: true,
	})
	g.Expect(ballast.Check(p.ctx, p.api(g))).To(Succeed())
	g.Expect(shardplane(p.ctx, "rollout", "restart", p.hcp.Name, "-n", p.ns, "--shard", shard.Default)).To(ContainSubstring("Complete"))
	g.Expect(p.events(g, "RestartingMember")).To(ContainElement(ContainSubstring("etcd2-0")))
}
