//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/test/internal/tenant"
	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/history"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

const moverName = "shardplane-mover"

// apart is a shard of three members on volumes. A kind is written as kubectl does.
func apart(name string, kinds ...string) v1alpha1.ManagedEtcdShard {
	s := v1alpha1.ManagedEtcdShard{Name: name, Replicas: 3}
	for _, kind := range kinds {
		plural, group, _ := strings.Cut(kind, ".")
		s.Resources = append(s.Resources, v1alpha1.ShardResource{APIGroup: group, Resource: plural})
	}
	return s
}

func inMemory(s v1alpha1.ManagedEtcdShard) v1alpha1.ManagedEtcdShard {
	s.Replicas, s.Storage = 1, &v1alpha1.ShardStorage{Type: v1alpha1.EmptyDir}
	return s
}

func withShards(shards ...v1alpha1.ManagedEtcdShard) specEdit {
	return func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Etcd.Managed.Shards = shards }
}

func (p *hosted) move(g Gomega) v1alpha1.MoveStatus {
	hcp := p.current(g)
	g.Expect(hcp.Status.ObservedGeneration).To(Equal(hcp.Generation))
	return ptr.Deref(hcp.Status.Move, v1alpha1.MoveStatus{})
}

func (p *hosted) awaitMove(g *WithT, phase v1alpha1.MovePhase) (status v1alpha1.MoveStatus) {
	g.Eventually(func(g Gomega) {
		status = p.move(g)
		g.Expect(status.Phase).To(Equal(phase), status.Message)
	}).WithPolling(closely).Should(Succeed())
	return status
}

// keptIn says, for the robustness suite, where the record has each of its kinds.
func keptIn(spec *v1alpha1.HostedControlPlaneSpec) (shards []robustness.Shard) {
	all := shard.FromSpec(spec)
	for _, s := range all {
		kinds := slices.DeleteFunc([]traffic.Kind{traffic.ConfigMaps, traffic.Events, traffic.Leases, traffic.PodTemplates, traffic.Services}, func(k traffic.Kind) bool {
			return kind{prefix: k.String()}.home(all) != s.Name
		})
		shards = append(shards, robustness.Shard{Name: s.Name, InMemory: s.InMemory(), Kinds: kinds})
	}
	return shards
}

// reshard is an edit under the robustness suite's traffic and checker.
type reshard struct {
	edit specEdit
	// moves are the kinds that are copied. meanwhile, if set, runs once the edit is made.
	moves     []traffic.Kind
	meanwhile func()
	// givenUp is true if meanwhile sets the spec back.
	givenUp bool
	// unnoticed is true if no request may fail, no watch end and no apiserver restart.
	unnoticed bool
	// rolls is true if the apiservers get the router first, which may end watches but fail no request.
	rolls bool
	// rough is true if the controllers may lose their Leases.
	rough bool
}

func (p *hosted) reshard(g *WithT, r reshard) {
	admin, err := clientcmd.RESTConfigFromKubeConfig(p.adminLogin(g))
	g.Expect(err).NotTo(HaveOccurred())
	if admin.Dial = p.dialAPI; !r.rolls {
		// Each client then has a connection of its own, to any of the apiservers. But one that stops may close it under a request.
		admin.NextProtos = []string{"http/1.1"}
	}
	before, controllers, servers := p.current(g).Spec, p.controllers(g), p.uids(g, "kube-apiserver")
	after, end := before.DeepCopy(), v1alpha1.MoveGivenUp
	if !r.givenUp {
		r.edit(after)
		end = v1alpha1.MoveSucceeded
	}
	report, err := robustness.Run(p.ctx, robustness.Target{
		Config: admin, Shards: keptIn(&before),
		Healed: func(context.Context) error {
			p.awaitSettled(g)
			return nil
		},
		Members: func(ctx context.Context, name string) ([]history.Member, error) {
			return robustness.Members(ctx, p.etcd(g, name))
		},
	}, []robustness.Fault{{Kind: "move", Victim: p.t.Name(), Moves: r.moves, Shards: keptIn(after), Inject: func(context.Context) (robustness.Evidence, error) {
		if p.edit(g, r.edit); r.meanwhile != nil {
			r.meanwhile()
		}
		p.t.Log(status.DescribeMove(new(p.awaitMove(g, end))))
		return func(context.Context) error {
			if !p.savedRecord(g).Now().Fits(after) {
				return fmt.Errorf("the record has %s", p.savedRecord(g).Now())
			}
			return nil
		}, nil
	}}}, robustness.Options{Seed: *seed, HealLimit: 8 * time.Minute})
	p.t.Logf("\n%s", report)
	g.Expect(err).NotTo(HaveOccurred())
	for _, served := range report.Service {
		p.t.Logf("%s: longest gap %.1fs, %d watches ended, failed: %v", served.Kind, served.LongestGap.Seconds(), served.Breaks, served.Failures)
		if r.rolls {
			g.Expect(served.Failures).To(BeEmpty())
		}
		if r.unnoticed {
			g.Expect(served).To(And(HaveField("Failures", BeEmpty()), HaveField("Breaks", 0)))
		}
	}
	if r.unnoticed {
		g.Expect(p.uids(g, "kube-apiserver")).To(Equal(servers))
	}
	if !r.rough {
		g.Expect(p.controllers(g)).To(Equal(controllers), "a controller lost its Lease")
		g.Expect(tenant.CheckAddresses(p.ctx, p.api(g))).To(Succeed())
	}
	p.expectNothingLeft(g)
}

// controllers changes when one restarts, as it does on losing its Lease, or when another takes the Lease.
func (p *hosted) controllers(g *WithT) (facts []string) {
	api := p.api(g)
	for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
		g.Eventually(func(g Gomega) {
			lease, err := api.CoordinationV1().Leases(metav1.NamespaceSystem).Get(p.ctx, name, metav1.GetOptions{})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(lease.Spec.HolderIdentity).To(HaveValue(Not(BeEmpty())))
			facts = append(facts, string(lease.UID), *lease.Spec.HolderIdentity)
		}).Should(Succeed())
		for _, pod := range p.pods(g, name) {
			facts = append(facts, pod.Status.ContainerStatuses[0].ContainerID)
		}
	}
	return facts
}

// expectNothingLeft compares the namespace with the record, and each shard's keys with its kinds.
func (p *hosted) expectNothingLeft(g *WithT) {
	rec := p.savedRecord(g)
	wanted := []string{fmt.Sprint("kube-apiserver-", rec.ServerSet()), "kube-controller-manager", "kube-scheduler"}
	services := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	var claims, certificates []string
	for _, built := range rec.Shards {
		s := built.Built()
		wanted, certificates = append(wanted, s.Names().Workload), append(certificates, s.Names().Stem+"-peer-tls", plane.PeerSigner(s))
		services = append(services, s.Names().ClientService, s.Names().DiscoveryService)
		for _, member := range s.MemberNames() {
			if !s.InMemory() {
				claims = append(claims, "data-"+member)
			}
		}
		cluster := p.etcd(g, s.Name)
		for _, k := range []string{"configmaps", "events", "leases.coordination.k8s.io", "podtemplates"} {
			folder, _, _ := strings.Cut(k, ".")
			count, err := countKeys(p.ctx, cluster, 0, "/registry/"+folder+"/")
			g.Expect(err).NotTo(HaveOccurred())
			if rec.Now().Of(k).Name != s.Name {
				g.Expect(count).To(BeZero(), "%s in shard %s", k, s.Name)
			}
		}
	}
	replicaSets := 2
	if rec.Restores.Layout != 0 {
		replicaSets += 2 // a restore in place restarts the controllers
	}
	without := func(prefix string, names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) })
	}
	g.Eventually(func(g Gomega) {
		g.Expect(append(p.namesOf(g, "apps/v1", "StatefulSet"), p.namesOf(g, "apps/v1", "Deployment")...)).To(ConsistOf(wanted))
		g.Expect(p.namesOf(g, "v1", "PersistentVolumeClaim")).To(ConsistOf(claims))
		g.Expect(slices.DeleteFunc(p.namesOf(g, "v1", "Secret"), func(name string) bool { return !strings.Contains(name, "-peer-") })).To(ConsistOf(certificates))
		g.Expect(without(wanted[0]+"-", p.namesOf(g, "apps/v1", "ReplicaSet"))).To(HaveLen(replicaSets))
		g.Expect(without("router-metrics", p.namesOf(g, "v1", "Service"))).To(ConsistOf(services))
		g.Expect(p.namesOf(g, "rbac.authorization.k8s.io/v1", "Role")).To(HaveLen(len(rec.Shards)))
	}, time.Minute).Should(Succeed())
}

func (p *hosted) namesOf(g Gomega, apiVersion, kind string) (names []string) {
	list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind + "List"}}
	g.Expect(kube.List(p.ctx, &list, client.InNamespace(p.ns))).To(Succeed())
	for _, o := range list.Items {
		names = append(names, o.Name)
	}
	return names
}
