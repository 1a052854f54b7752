//go:build e2e

package e2e

import (
	"flag"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/test/e2e/internal/history"
	seeding "github.com/shardplane/shardplane/test/internal/seed"
	timed "github.com/shardplane/shardplane/test/internal/writers"
)

// testDefragKeys is the size of the test. Any other makes it a benchmark, which only reports its gaps.
const testDefragKeys = 15_000

var defragKeys = flag.Int("defrag-keys", testDefragKeys, "the keys of 3 KB in the shard whose members are drained")

func TestDrains(t *testing.T) {
	// Each key takes a page. The sidecars act only once the junk has come and gone.
	live := int64(*defragKeys) << 12
	junk := live/4 + 2*junkBytes
	p := newHosted(t, "testdata/unsharded.yaml")
	managed := p.hcp.Spec.Etcd.Managed
	managed.Storage.PersistentVolume.Size = new(resource.MustParse("8Gi"))
	managed.Defrag = v1alpha1.EtcdDefrag{
		Interval: &metav1.Duration{Duration: 5 * time.Second}, MinSize: resource.NewQuantity(live+junk*3/4, resource.BinarySI), MinFreePercent: new(int32(10)),
	}
	p.live(t, []step{
		{name: "start", run: func(g *WithT, p *hosted) {
			becomesAvailable(g, p)
			cluster, keys := p.etcd(g, shard.Default), seeding.Keys{Count: *defragKeys, Size: 3000}
			g.Expect(cluster.Call(cluster.Members[0], func(conn *grpc.ClientConn) error { return keys.Write(p.ctx, conn) })).To(Succeed())
			p.awaitSettled(g)
		}},
		{name: "on request", run: func(g *WithT, p *hosted) {
			p.expectDrains(g, func() {
				out, err := shardplane(p.ctx, "defrag", p.hcp.Name, "-n", p.ns, "--shard", shard.Default)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(strings.Count(string(out), "went from")).To(Equal(3), string(out))
				p.t.Log(string(out))
			})
		}},
		{name: "by the sidecar", run: func(g *WithT, p *hosted) {
			free, before := p.fillWith(g, shard.Default, junk), len(p.events(g, "Defragmented"))
			p.expectDrains(g, func() {
				free()
				g.Eventually(p.events).WithArguments("Defragmented").WithTimeout(15 * time.Minute).Should(HaveLen(before + 3))
			})
			g.Expect(p.sizes(g, shard.Default)).To(HaveEach(BeNumerically("<", live+junk/2)))
		}},
	})
}

// expectDrains has defragment run under writes. It must restart each member's etcd once, and nothing else.
func (p *hosted) expectDrains(g *WithT, defragment func()) {
	expected := p.containerRestarts(g)
	for _, member := range p.pods(g, "etcd") {
		expected[string(member.UID)+" "+member.Name+"/etcd"]++
	}
	kinds, err := timed.OfManyKinds(p.ctx, p.adminConfig(g), func() error {
		defragment()
		return nil
	})
	g.Expect(err).NotTo(HaveOccurred())
	var longest time.Duration
	for _, w := range kinds {
		p.t.Logf("%s: longest gap %.2f s at %s, %d acknowledged, %d failed",
			w.Resource, w.Longest.Length.Seconds(), w.Longest.From.Format(time.TimeOnly), len(w.Acked), len(w.Failures))
		for _, failure := range w.Failures {
			p.t.Logf("  %s: %v", failure.At.Format(time.TimeOnly), failure.Cause)
		}
		longest = max(longest, w.Longest.Length)
	}
	if *defragKeys == testDefragKeys {
		g.Expect(longest).To(BeNumerically("<", history.MaxGap))
	}
	p.awaitSettled(g)
	g.Expect(p.containerRestarts(g)).To(Equal(expected))
}

func (p *hosted) containerRestarts(g Gomega) map[string]int32 {
	var pods corev1.PodList
	g.Expect(kube.List(p.ctx, &pods, client.InNamespace(p.ns))).To(Succeed())
	restarts := map[string]int32{}
	for _, pod := range pods.Items {
		for _, c := range pod.Status.ContainerStatuses {
			restarts[string(pod.UID)+" "+pod.Name+"/"+c.Name] = c.RestartCount
		}
	}
	return restarts
}
