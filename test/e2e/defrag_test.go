//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

const junkBytes = 24 << 20

// fill grows a shard's files by junkBytes of live data, and returns the function that frees it.
func (p *hosted) fill(g *WithT, name string) (free func()) { return p.fillWith(g, name, junkBytes) }

func (p *hosted) fillWith(g *WithT, name string, bytes int64) (free func()) {
	cluster := p.etcd(g, name)
	kv := func(use func(pb.KVClient) error) {
		g.Expect(cluster.Call(cluster.Members[0], func(conn *grpc.ClientConn) error { return use(pb.NewKVClient(conn)) })).To(Succeed())
	}
	kv(func(api pb.KVClient) (err error) {
		value := make([]byte, 1<<20)
		for i := 0; i < int(bytes)/len(value) && err == nil; i++ {
			_, err = api.Put(p.ctx, &pb.PutRequest{Key: fmt.Appendf(nil, "junk/%d", i), Value: value})
		}
		return err
	})
	g.Eventually(p.sizes).WithArguments(name).Should(HaveEach(BeNumerically(">", bytes)))
	return func() {
		kv(func(api pb.KVClient) error {
			deleted, err := api.DeleteRange(p.ctx, &pb.DeleteRangeRequest{Key: []byte("junk/"), RangeEnd: []byte("junk0")})
			if err == nil {
				_, err = api.Compact(p.ctx, &pb.CompactionRequest{Revision: deleted.Header.Revision, Physical: true})
			}
			return err
		})
	}
}

func (p *hosted) sizes(g Gomega, name string) (sizes []int64) {
	for _, m := range p.etcd(g, name).Observe(p.ctx) {
		g.Expect(m.Answers).To(BeTrue())
		sizes = append(sizes, m.DBSize)
	}
	return sizes
}

func defragmentsOnRequest(g *WithT, p *hosted) {
	p.fill(g, "leases")()
	out, err := shardplane(p.ctx, "defrag", p.hcp.Name, "-n", p.ns, "--shard", "leases")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(strings.Count(string(out), "went from")).To(Equal(3), string(out))
	g.Expect(p.sizes(g, "leases")).To(HaveEach(BeNumerically("<", junkBytes/3)))
	g.Expect(p.current(g).Status.Shards).To(ContainElement(And(
		HaveField("Name", "leases"), HaveField("Defrag.Phase", v1alpha1.RequestSucceeded))))
}

func twoShardsShrink(g *WithT, p *hosted) {
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.Etcd.Managed.Defrag = v1alpha1.EtcdDefrag{Interval: &metav1.Duration{Duration: 5 * time.Second}, MinSize: new(resource.MustParse("16Mi"))}
	})
	p.awaitSettled(g)

	holders := p.watchHolders(g)
	p.underWrites(g, func() {
		freeDefault, freeLeases := p.fill(g, shard.Default), p.fill(g, "leases")
		freeDefault()
		freeLeases()
		for _, name := range []string{shard.Default, "leases"} {
			g.Eventually(p.sizes).WithArguments(name).Should(HaveEach(BeNumerically("<", junkBytes/3)))
		}
	}, configMaps, leases)

	g.Eventually(holders).Should(And(
		HaveKeyWithValue("etcd-defrag-controller-leader-elect", ContainElement(HavePrefix("etcd-0_"))),
		HaveKeyWithValue("etcd-defrag-leases-leader-elect", And(ContainElement(HavePrefix("etcd-leases-")), HaveEach(HavePrefix("etcd-leases-")))),
		Not(HaveKey("etcd-defrag-events-leader-elect")),
	))
	g.Eventually(func(g Gomega) {
		var list coordinationv1.LeaseList
		g.Expect(kube.List(p.ctx, &list, client.InNamespace(p.ns))).To(Succeed())
		for _, lease := range list.Items {
			g.Expect(lease.Spec.HolderIdentity).To(Or(BeNil(), HaveValue(BeEmpty())), "%s is released", lease.Name)
		}
	}).Should(Succeed())
	for _, member := range []string{"etcd-0", "etcd-leases-0", "etcd-leases-1", "etcd-leases-2"} {
		g.Eventually(p.events).WithArguments("Defragmented").Should(ContainElement(HavePrefix(member + " went from")))
	}
}

// watchHolders returns a function that gives everyone who has held each Lease since this call.
func (p *hosted) watchHolders(g *WithT) func() map[string][]string {
	var now coordinationv1.LeaseList
	g.Expect(kube.List(p.ctx, &now, client.InNamespace(p.ns))).To(Succeed())
	watch, err := kube.Watch(p.ctx, &now, client.InNamespace(p.ns), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: now.ResourceVersion}})
	g.Expect(err).NotTo(HaveOccurred())
	var mu sync.Mutex
	holders := map[string][]string{}
	go func() {
		for event := range watch.ResultChan() {
			if lease, ok := event.Object.(*coordinationv1.Lease); ok && lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity != "" {
				mu.Lock()
				holders[lease.Name] = append(holders[lease.Name], *lease.Spec.HolderIdentity)
				mu.Unlock()
			}
		}
	}()
	return func() map[string][]string {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(holders)
	}
}
