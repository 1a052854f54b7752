//go:build e2e

package e2e

import (
	. "github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/support/shard"
)

// expectMembers checks a shard's size in etcd's own list, and by its pods, claims, budget and status.
func (p *hosted) expectMembers(g *WithT, name string, n int) etcdcluster.State {
	state, app := p.whole(g, name), p.shard(name).Names().Workload
	g.Expect(state).To(And(HaveLen(n), HaveEach(HaveField("Listed", And(HaveLen(n), HaveEach(HaveField("Learner", false)))))))
	g.Eventually(p.uids).WithArguments(app).Should(HaveLen(n))
	g.Eventually(p.claimUIDs).WithArguments(name).Should(HaveLen(n))
	budget := Succeed()
	if n == 1 {
		budget = MatchError(apierrors.IsNotFound, "IsNotFound")
	}
	g.Expect(kube.Get(p.ctx, p.key(app), &policyv1.PodDisruptionBudget{})).To(budget)
	count := BeEquivalentTo(n)
	g.Expect(p.shardStatus(g, name)).To(And(HaveField("Replicas", count), HaveField("ReadyReplicas", count), HaveField("UpdatedReplicas", count)))
	return state
}

// leadFromLast makes sure that a shrinking shard has to move its leader.
func (p *hosted) leadFromLast(g *WithT, name string) {
	if state := p.whole(g, name); !state[2].Leader {
		g.Expect(p.etcd(g, name).MoveLeader(p.ctx, state.Member(leaderName(state)), state[2])).To(Succeed())
	}
}

func growsAndShrinks(g *WithT, p *hosted) {
	const promotions = "etcd_server_learner_promote_successes"
	p.given(g, withMembers(1))
	first, pod, promoted := p.whole(g, edited)[0], p.uids(g, editedApp), p.memberMetric(g, edited, promotions)[0]

	p.change(g, withMembers(3))
	p.expectMembers(g, edited, 3)
	g.Expect(p.memberMetric(g, edited, promotions)[0]).To(Equal(promoted+2), "both joined as learners")

	p.leadFromLast(g, edited)
	p.change(g, withMembers(1))
	g.Expect(p.expectMembers(g, edited, 1)[0].ID).To(Equal(first.ID))
	g.Expect(p.uids(g, editedApp)).To(Equal(pod), "the first member ran throughout")
}

func growthOutlivesOperator(g *WithT, p *hosted) {
	p.given(g, withMembers(1))
	p.judged(g, func() {
		p.edit(g, withMembers(3))
		for _, joining := range []string{editedApp + "-1", editedApp + "-2"} {
			g.Eventually(p.uids).WithArguments(editedApp).WithPolling(closely).Should(HaveKey(joining))
			p.killOperator(g)
		}
	})
	p.expectMembers(g, edited, 3)
}

func shrinkingOutlivesOperator(g *WithT, p *hosted) {
	p.given(g, withMembers(3))
	p.leadFromLast(g, edited)
	cluster := p.etcd(g, edited)
	cluster.Members = cluster.Members[:1]
	p.judged(g, func() {
		p.edit(g, withMembers(1))
		g.Eventually(func(g Gomega) bool {
			rec, err := p.store().LoadRecord(p.ctx)
			g.Expect(err).NotTo(HaveOccurred())
			return rec.Shard(edited).Shrinking()
		}).WithPolling(closely).Should(BeTrue())
		p.killOperator(g)
		g.Eventually(func() int { return cluster.Observe(p.ctx).Voters() }).WithPolling(closely).Should(BeElementOf(1, 2))
		p.killOperator(g)
	})
	p.expectMembers(g, edited, 1)
}

func (p *hosted) expectServers(g *WithT, n int) {
	for _, app := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		g.Eventually(p.pods).WithArguments(app).Should(And(HaveLen(n), HaveEach(Satisfy(isReady))), app)
	}
}

func turnsHighlyAvailable(g *WithT, p *hosted) {
	p.given(g, withMembers(3), withPolicy(v1alpha1.SingleReplica))
	others := p.uids(g, editedApp)
	p.change(g, withPolicy(v1alpha1.HighlyAvailable))
	p.expectMembers(g, shard.Default, 3)
	p.expectServers(g, 3)
	g.Expect(p.uids(g, editedApp)).To(Equal(others))
}

func turnsToSingleReplicas(g *WithT, p *hosted) {
	p.given(g, withMembers(3), withPolicy(v1alpha1.HighlyAvailable))
	others := p.uids(g, editedApp)
	p.leadFromLast(g, shard.Default)
	p.judged(g, func() {
		p.edit(g, withPolicy(v1alpha1.SingleReplica))
		p.expectServers(g, 1)
	})
	p.expectMembers(g, shard.Default, 1)
	g.Expect(p.uids(g, editedApp)).To(Equal(others))
}

func upgradesEtcd(g *WithT, p *hosted) {
	p.given(g, withMembers(3), withPolicy(v1alpha1.HighlyAvailable))
	before := map[string]etcdcluster.State{shard.Default: p.whole(g, shard.Default), edited: p.whole(g, edited)}
	p.change(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Etcd.Managed.Version = "v3.7.4" })
	for name, old := range before {
		g.Expect(old).To(HaveEach(HaveField("Version", "3.6.17")))
		now := p.whole(g, name)
		g.Expect(now).To(HaveEach(HaveField("Version", "3.7.4")))
		g.Expect(memberIDs(now)).To(Equal(memberIDs(old)))
		g.Eventually(p.memberMetric).WithArguments(name, `etcd_cluster_version{cluster_version="3.7"}`).Should(HaveEach(BeEquivalentTo(1)))
	}

	hcp := p.current(g)
	g.Expect(hcp.Status.EtcdVersion).To(Equal("v3.7.4"))
	hcp.Spec.Etcd.Managed.Version = "v3.6.17"
	g.Expect(kube.Update(p.ctx, hcp)).To(MatchError(And(ContainSubstring("spec.etcd.managed.version"), ContainSubstring("cannot be lowered"))))
	g.Expect(p.rolloutCommand("undo", "--shard", edited)).Error().To(MatchError(ContainSubstring("v3.6.17")), "an undo is no way back either")
}
