//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/test/internal/schemaless"
	seeding "github.com/shardplane/shardplane/test/internal/seed"
	timed "github.com/shardplane/shardplane/test/internal/writers"
	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/history"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

// TestCustomKinds has three apiservers, each with its router.
func TestCustomKinds(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	newHosted(t, "testdata/routed.yaml").live(t, []step{
		{name: "starts", run: becomesAvailable},
		{name: "has a custom kind in its shard", run: customKindLands},
		{name: "shows its metrics only to the scraper", run: routerIsScraped},
		{name: "keeps one history", run: routersKeepOneHistory},
		{name: "starts an apiserver while that shard is away", run: startsWithoutCustomShard},
	})
}

// TestRouter has built-in kinds only.
func TestRouter(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	turn := func(policy v1alpha1.RouterPolicy, initContainers int) func(*WithT, *hosted) {
		return func(g *WithT, p *hosted) {
			members := p.uids(g, "etcd")
			p.expectNoFailure(g, func() {
				p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Etcd.Router = policy })
				g.Eventually(p.pods).WithArguments("kube-apiserver").Should(HaveEach(HaveField("Spec.InitContainers", HaveLen(initContainers))))
				p.awaitSettled(g)
			})
			g.Expect(p.uids(g, "etcd")).To(Equal(members))
		}
	}
	newHosted(t, "testdata/unsharded.yaml").live(t, []step{
		{name: "starts", run: becomesAvailable},
		{name: "gets the router", run: turn(v1alpha1.RouterAlways, 2)},
		{name: "restarts and defragments every member", run: maintenanceFailsNoRequest},
		{name: "gives it up", run: turn(v1alpha1.RouterAuto, 1)},
	})
}

func (p *hosted) adminConfig(g Gomega) *rest.Config {
	admin, err := clientcmd.RESTConfigFromKubeConfig(p.adminLogin(g))
	g.Expect(err).NotTo(HaveOccurred())
	admin.Dial, admin.QPS = p.dialAPI, -1
	return admin
}

func (p *hosted) expectNoFailure(g *WithT, do func()) {
	kinds, err := timed.OfManyKinds(p.ctx, p.adminConfig(g), func() error {
		do()
		return nil
	})
	g.Expect(err).NotTo(HaveOccurred())
	for _, w := range kinds {
		p.t.Logf("%s: %d writes, longest gap %s", w.Resource, len(w.Acked), w.Longest.Length.Round(time.Millisecond))
		g.Expect(w.Failures).To(BeEmpty(), w.Resource)
	}
}

func maintenanceFailsNoRequest(g *WithT, p *hosted) {
	cluster, ballast := p.etcd(g, shard.Default), seeding.Keys{Count: 400, Size: 100_000} // so that each member is drained
	g.Expect(cluster.Call(cluster.Members[0], func(conn *grpc.ClientConn) error { return ballast.Write(p.ctx, conn) })).To(Succeed())
	p.expectNoFailure(g, func() {
		g.Expect(shardplane(p.ctx, "rollout", "restart", p.hcp.Name, "-n", p.ns, "--shard", shard.Default)).To(ContainSubstring("Complete"))
		g.Expect(shardplane(p.ctx, "defrag", p.hcp.Name, "-n", p.ns, "--shard", shard.Default)).To(MatchRegexp(`(went from.*){3}`))
	})
}

func (p *hosted) addWidget(g Gomega, name string) error {
	widgets, err := schemaless.Define(p.ctx, p.adminConfig(g), "example.com", "Widget", "widgets")
	if err == nil {
		_, err = widgets.Create(p.ctx, schemaless.Object("example.com", "Widget", name), metav1.CreateOptions{})
	}
	return err
}

func customKindLands(g *WithT, p *hosted) {
	g.Expect(p.shardStatus(g, "custom").Unmatched).To(ConsistOf(HaveField("Reason", v1alpha1.UnmatchedNotDefined)))
	g.Eventually(p.addWidget).WithArguments("one").Should(Succeed())
	g.Expect(countKeys(p.ctx, p.etcd(g, "custom"), 0, "/registry/example.com/widgets/")).To(BeEquivalentTo(1))
	g.Expect(countKeys(p.ctx, p.etcd(g, shard.Default), 0, "/registry/example.com/")).To(BeZero())
	g.Eventually(p.shardStatus).WithArguments("custom").Should(HaveField("Unmatched", BeEmpty()))
}

func (p *hosted) routerHere(g Gomega) (procfs.Proc, corev1.Pod) {
	return p.processHere(g, "kube-apiserver", "etcd-router")
}

func routerIsScraped(g *WithT, p *hosted) {
	process, pod := p.routerHere(g)
	url := "https://" + pod.Name + ":9983/metrics"
	scraper := p.identity(g, "kube-metrics-client-tls", "tls", "kube-trust", "ca.crt")
	scraper.ServerName = "kube-apiserver" // as the ServiceMonitor says
	g.Expect(p.fetch(scraper, url)).To(And(
		ContainSubstring(`shardplane_router_shard_up{shard="custom"} 1`), ContainSubstring(`kind="configmaps"`)))

	admin, err := rest.TLSConfigFor(p.adminConfig(g))
	g.Expect(err).NotTo(HaveOccurred())
	admin.ServerName, admin.NextProtos = scraper.ServerName, nil
	body, _ := p.fetch(admin, url) // a refusal may be either
	g.Expect(body).NotTo(ContainSubstring("shardplane_router"))
	status, err := process.NewStatus()
	g.Expect(err).NotTo(HaveOccurred())
	p.t.Logf("an idle router has %d MiB resident, %d MiB of it its own", status.VmRSS>>20, status.RssAnon>>20)
}

func routersKeepOneHistory(g *WithT, p *hosted) {
	containers.allow(deaths.Allowance{Process: "router", Cause: "exit status 137 "}, deaths.LostLeases)
	fault := func(kind string, inject func() robustness.Evidence) robustness.Recipe {
		return robustness.Recipe{Kind: kind, Weight: 1, Draw: func(*rand.Rand) robustness.Fault {
			return robustness.Fault{Victim: "on this node", Inject: func(context.Context) (robustness.Evidence, error) { return inject(), nil }}
		}}
	}
	replaced := func(former procfs.Proc) robustness.Evidence {
		return func(context.Context) error {
			if err := threads.Ended(former.PID); err != nil {
				return err
			}
			g.Eventually(func(g Gomega) { p.routerHere(g) }).Should(Succeed())
			return nil
		}
	}
	recipes := []robustness.Recipe{
		fault("kill-router", func() robustness.Evidence {
			process, _ := p.routerHere(g)
			g.Expect(syscall.Kill(process.PID, syscall.SIGKILL)).To(Succeed())
			return replaced(process)
		}),
		fault("freeze-router", func() robustness.Evidence {
			process, _ := p.routerHere(g)
			g.Expect(threads.Freeze(process.PID)).To(Succeed())
			time.Sleep(8 * time.Second)
			stopped := threads.Stopped(process.PID)
			g.Expect(syscall.Kill(process.PID, syscall.SIGCONT)).To(Succeed())
			return func(context.Context) error { return stopped }
		}),
		fault("hang-router", func() robustness.Evidence {
			process, _ := p.routerHere(g)
			g.Expect(threads.Freeze(process.PID)).To(Succeed())
			return replaced(process)
		}),
		fault("delete-custom-member", func() robustness.Evidence {
			p.replacePod(g, "etcd-custom-0")
			return func(ctx context.Context) error { return p.etcd(g, "custom").CheckServing(ctx, nil) }
		}),
	}
	// Each client then has a connection of its own, to any of the apiservers.
	admin := p.adminConfig(g)
	admin.NextProtos = []string{"http/1.1"}
	report, err := robustness.Run(p.ctx, robustness.Target{
		Config: admin,
		Shards: []robustness.Shard{
			{Name: shard.Default, Kinds: []traffic.Kind{traffic.ConfigMaps}},
			{Name: "custom", Kinds: []traffic.Kind{traffic.Widgets}},
			{Name: "events", InMemory: true, Kinds: []traffic.Kind{traffic.Events}},
		},
		Healed: func(context.Context) error {
			if state := p.condition(v1alpha1.ConditionReady)(g); !strings.HasPrefix(state, "True") {
				return fmt.Errorf("the plane is not Ready: %s", state)
			}
			return nil
		},
		Members: func(ctx context.Context, name string) ([]history.Member, error) {
			return robustness.Members(ctx, p.etcd(g, name))
		},
	}, robustness.Schedule(*seed, len(recipes), recipes), robustness.Options{Seed: *seed, Logf: p.t.Logf})
	p.t.Logf("seed %d\n%s", *seed, report)
	g.Expect(err).NotTo(HaveOccurred())
}

func startsWithoutCustomShard(g *WithT, p *hosted) {
	member := p.pod(g, "etcd-custom-0")
	// Its volume keeps it from any other node.
	cordon(g, true, member.Spec.NodeName)
	defer cordon(g, false, member.Spec.NodeName)
	g.Expect(kube.Delete(p.ctx, member)).To(Succeed())
	g.Eventually(p.shardStatus).WithArguments("custom").Should(HaveField("Available", false))

	before := p.uids(g, "kube-apiserver")
	g.Expect(kube.Delete(p.ctx, &p.pods(g, "kube-apiserver")[0])).To(Succeed())
	g.Eventually(func(g Gomega) {
		g.Expect(p.pods(g, "kube-apiserver")).To(And(HaveLen(3), HaveEach(Satisfy(isReady))))
		g.Expect(p.uids(g, "kube-apiserver")).NotTo(Equal(before))
	}).Should(Succeed())
	g.Expect(p.shardStatus(g, "custom").Available).To(BeFalse())

	cordon(g, false, member.Spec.NodeName)
	g.Eventually(p.addWidget).WithArguments("back").Should(Succeed())
	p.awaitSettled(g)
}
