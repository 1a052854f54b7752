//go:build e2e

package e2e

import (
	"slices"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/support/shard"
)

// The example's second shard.
func leasesShard(spec *v1alpha1.HostedControlPlaneSpec) *v1alpha1.ManagedEtcdShard {
	return &spec.Etcd.Managed.Shards[1]
}

func (p *hosted) whole(g *WithT, name string) (state etcdcluster.State) {
	g.Eventually(func(g Gomega) string {
		state = p.etcd(g, name).Observe(p.ctx)
		return state.Problems()
	}).Should(BeEmpty())
	return state
}

func deletedMemberReturns(g *WithT, p *hosted) {
	before := p.whole(g, shard.Default)[0]
	p.replacePod(g, "etcd-0")
	g.Expect(p.whole(g, shard.Default)[0].ID).To(Equal(before.ID))
	g.Expect(countKeys(p.ctx, p.etcd(g, shard.Default), 0, "/registry/configmaps/default/routed")).To(BeEquivalentTo(1))
	p.awaitSettled(g)
}

func emptiedMemberRejoins(g *WithT, p *hosted) {
	before := p.whole(g, "leases")[0]
	p.underWrites(g, func() {
		g.Expect(kube.Delete(p.ctx, &corev1.PersistentVolumeClaim{ObjectMeta: p.meta("data-etcd-leases-0")})).To(Succeed())
		p.replacePod(g, "etcd-leases-0")
	}, leases)
	after := p.whole(g, "leases")[0]
	g.Expect(after.ClusterID).To(Equal(before.ClusterID), "member 0 must not found a cluster")
	g.Expect(after.ID).NotTo(Equal(before.ID))
	g.Expect(countKeys(p.ctx, p.etcd(g, "leases"), 0, "/registry/leases/default/routed")).To(BeEquivalentTo(1))
	p.awaitSettled(g)
}

func memoryShardStartsAnew(g *WithT, p *hosted) {
	before, apiserver := p.whole(g, "events")[0], p.pods(g, "kube-apiserver")[0]
	p.underWrites(g, func() { p.replacePod(g, "etcd-events-0") }, configMaps)
	after := p.whole(g, "events")[0]
	g.Expect(after.ClusterID).NotTo(Equal(before.ClusterID))
	g.Expect(after.Revision).To(BeNumerically(">", before.Revision))

	api := p.api(g)
	g.Eventually(func(g Gomega) {
		g.Expect(client.IgnoreAlreadyExists(events.write(p.ctx, api, "anew"))).To(Succeed())
		stored, err := events.stored(p.ctx, api)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(stored).To(And(HaveKey("anew"), Not(HaveKey("routed"))))
	}).Should(Succeed())
	g.Expect(p.pod(g, apiserver.Name).Status.ContainerStatuses[0].RestartCount).To(Equal(apiserver.Status.ContainerStatuses[0].RestartCount))
	g.Eventually(p.events).WithArguments("ShardStartedEmpty").Should(ContainElement(ContainSubstring("shard events")))
	p.awaitSettled(g)
}

func (p *hosted) uids(g Gomega, apps ...string) map[string]types.UID {
	uids := map[string]types.UID{}
	for _, app := range apps {
		for _, pod := range p.pods(g, app) {
			uids[pod.Name] = pod.UID
		}
	}
	return uids
}

// watchRestarts follows a shard's pods until each has been replaced. It returns their order, and
// fails if two were ever away at once.
func (p *hosted) watchRestarts(g *WithT, app string, change func()) (order []string) {
	old := p.uids(g, app)
	watch, err := kube.Watch(p.ctx, &corev1.PodList{}, client.InNamespace(p.ns), client.MatchingLabels{"app": app})
	g.Expect(err).NotTo(HaveOccurred())
	defer watch.Stop()
	change()
	away := map[string]bool{}
	for timeout := time.After(5 * time.Minute); len(order) < len(old) || len(away) > 0; {
		var pod *corev1.Pod
		select {
		case event := <-watch.ResultChan():
			pod, _ = event.Object.(*corev1.Pod)
		case <-timeout:
		}
		g.Expect(pod).NotTo(BeNil(), "the restarts ended after %v", order)
		if delete(away, pod.Name); !isReady(*pod) {
			away[pod.Name] = true
		}
		g.Expect(len(away)).To(BeNumerically("<=", 1), "members away at once: %v", away)
		if pod.UID != old[pod.Name] && !slices.Contains(order, pod.Name) {
			order = append(order, pod.Name)
		}
	}
	return order
}

func changedShardRestartsInOrder(g *WithT, p *hosted) {
	others := []string{"etcd", "etcd-events", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	generations := func() (all []int64) {
		for _, name := range others[:2] {
			var set appsv1.StatefulSet
			g.Expect(kube.Get(p.ctx, p.key(name), &set)).To(Succeed())
			all = append(all, set.Generation)
		}
		return all
	}
	podsBefore, generationsBefore, state := p.uids(g, others...), generations(), p.whole(g, "leases")
	leader := state[slices.IndexFunc(state, func(m etcdcluster.MemberState) bool { return m.Leader })].Name

	p.underWrites(g, func() {
		order := p.watchRestarts(g, "etcd-leases", func() {
			p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { leasesShard(spec).Quota = new(resource.MustParse("1Gi")) })
			// The next operator must pick up the rollout, and the Lease, where this one left them.
			g.Eventually(p.events).WithArguments("RestartingMember").WithPolling(100 * time.Millisecond).ShouldNot(BeEmpty())
			g.Expect(kube.DeleteAllOf(p.ctx, &corev1.Pod{}, client.InNamespace(operatorNamespace))).To(Succeed())
		})
		g.Expect(order[2]).To(Equal(leader), "the leader goes last")
	}, leases)
	p.awaitSettled(g)
	scraper := p.identity(g, "etcd-metrics-client-tls", "etcd-client", "etcd-ca", "ca.crt")
	g.Expect(p.fetch(scraper, p.leasesURL(2381, "/metrics"))).To(ContainSubstring("\netcd_server_quota_backend_bytes 1.073741824e+09\n"))
	g.Expect(generations()).To(Equal(generationsBefore))
	g.Expect(p.uids(g, others...)).To(Equal(podsBefore))
}

func badTemplateIsWithdrawn(g *WithT, p *hosted) {
	before := p.uids(g, "etcd-leases")
	p.underWrites(g, func() {
		p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
			leasesShard(spec).Scheduling = &v1alpha1.EtcdScheduling{NodeSelector: map[string]string{"no-node-has": "this"}}
		})
		g.Eventually(p.condition(v1alpha1.ConditionDegraded)).Should(And(HavePrefix("True RolledBack"), ContainSubstring("cannot be scheduled")))
		p.whole(g, "leases")
	}, leases)
	var untouched int
	for name, uid := range p.uids(g, "etcd-leases") {
		if uid == before[name] {
			untouched++
		}
	}
	g.Expect(untouched).To(Equal(2), "the rollout stops at the first member")

	restored := p.uids(g, "etcd-leases")
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { leasesShard(spec).Scheduling = nil })
	p.awaitSettled(g)
	g.Expect(p.uids(g, "etcd-leases")).To(Equal(restored), "the corrected spec is what already runs")
}
