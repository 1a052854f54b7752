//go:build e2e

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/history"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

var (
	seed       = flag.Uint64("seed", 1, "the seed of TestRobustness")
	faultCount = flag.Int("faults", 6, "how many faults TestRobustness injects")
)

// TestRobustness has the faults that a local plane cannot: partitions, power cuts and kills of the operator.
func TestRobustness(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	reserveDoomed(t)
	p := newHosted(t, "testdata/healing.yaml")
	robustness.CompressTime(&p.hcp.Spec)
	setOperatorPeriod(t, robustness.Period.String())
	t.Cleanup(func() { setOperatorPeriod(t, "") })
	p.live(t, []step{{name: "keeps one history", run: keepsOneHistory}})
}

// setOperatorPeriod returns once no operator with another runs.
func setOperatorPeriod(t *testing.T, period string) {
	g, ctx := NewWithT(t), context.WithoutCancel(t.Context())
	operator := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: operatorNamespace, Name: operatorName}}
	patch := fmt.Appendf(nil, `{"spec": {"template": {"spec": {"containers": [{"name": "operator", "env": [{"name": "SHARDPLANE_PERIOD", "value": %q}]}]}}}}`, period)
	g.Expect(kube.Patch(ctx, operator, client.RawPatch(types.StrategicMergePatchType, patch))).To(Succeed())
	g.Eventually((&hosted{ctx: ctx, ns: operatorNamespace}).pods).WithArguments(operatorName).Should(HaveEach(And(
		Satisfy(isReady), HaveField("Spec.Containers", ContainElement(HaveField("Env", ContainElement(corev1.EnvVar{Name: "SHARDPLANE_PERIOD", Value: period})))))))
}

func keepsOneHistory(g *WithT, p *hosted) {
	p.given(g)
	admin, err := clientcmd.RESTConfigFromKubeConfig(p.adminLogin(g))
	g.Expect(err).NotTo(HaveOccurred())
	admin.Dial = p.dialAPI
	report, err := robustness.Run(p.ctx, robustness.Target{
		Config: admin,
		Shards: []robustness.Shard{
			{Name: edited, Kinds: []traffic.Kind{traffic.Leases}},
			{Name: "maps", InMemory: true, Kinds: []traffic.Kind{traffic.ConfigMaps}},
			{Name: "events", InMemory: true, Kinds: []traffic.Kind{traffic.Events}},
		},
		Healed:     func(context.Context) error { return p.healed(g) },
		APIServers: func(context.Context) (string, error) { return p.apiServer(g), nil },
		Members: func(ctx context.Context, name string) ([]history.Member, error) {
			return robustness.Members(ctx, p.etcd(g, name))
		},
		Compactions: func(ctx context.Context, name string) (int64, error) {
			return robustness.Compactions(ctx, p.etcd(g, name))
		},
	}, robustness.Schedule(*seed, *faultCount, p.recipes(g)), robustness.Options{Seed: *seed, Logf: p.t.Logf})
	p.t.Logf("seed %d\n%s", *seed, report)
	g.Expect(err).NotTo(HaveOccurred())
}

func (p *hosted) healed(g *WithT) error {
	for _, name := range []string{edited, "maps", "events"} {
		if problems := p.etcd(g, name).Observe(p.ctx).Problems(); problems != "" {
			return errors.New(problems)
		}
	}
	if c := meta.FindStatusCondition(p.current(g).Status.Conditions, v1alpha1.ConditionDegraded); c.Status != "False" {
		return errors.New(c.Message)
	}
	return nil
}

// changed is the evidence that a member is no more what it was.
func (p *hosted) changed(g *WithT, name string, old etcdcluster.MemberState) robustness.Evidence {
	return func(ctx context.Context) error {
		if now := p.etcd(g, name).Observe(ctx).Member(old.Name); !now.Answers || now.ID == old.ID {
			return fmt.Errorf("%s has no new ID", old.Name)
		}
		return nil
	}
}

func (p *hosted) recipes(g *WithT) []robustness.Recipe {
	// strike hits one of a shard's members, which must come back as another.
	strike := func(kind, name string, mayLose map[string]history.Loss, hit func(victim string, others []string)) robustness.Recipe {
		return robustness.Recipe{Kind: kind, Weight: 1, Draw: func(r *rand.Rand) robustness.Fault {
			all := p.shard(name).MemberNames()
			r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			return robustness.Fault{Victim: all[0], MayLose: mayLose, Inject: func(context.Context) (robustness.Evidence, error) {
				old := p.whole(g, name).Member(all[0])
				hit(all[0], all[1:])
				return p.changed(g, name, old), nil
			}}
		}}
	}
	// outage takes the node away for less than it takes Kubernetes to miss it. The leader is put there first.
	outage := func(kind, begin, end string, mayLose map[string]history.Loss) robustness.Recipe {
		return robustness.Recipe{Kind: kind, Weight: 1, Draw: func(r *rand.Rand) robustness.Fault {
			lasts := time.Duration(4+r.IntN(8)) * time.Second
			return robustness.Fault{Victim: doomed, MayLose: mayLose, Inject: func(ctx context.Context) (robustness.Evidence, error) {
				victim := p.onDoomed(g, edited)
				before := p.whole(g, edited)
				if leader := leaderName(before); leader != victim {
					g.Expect(p.etcd(g, edited).MoveLeader(ctx, before.Member(leader), before.Member(victim))).To(Succeed())
				}
				cluster(g, begin, doomed)
				time.Sleep(lasts)
				during := p.etcd(g, edited).Observe(ctx)
				cluster(g, end, doomed)
				return func(context.Context) error {
					if during.Member(victim).Answers || leaderName(during) == "" {
						return fmt.Errorf("the others did not go on without %s: %s", victim, during.Problems())
					}
					return nil
				}, nil
			}}
		}}
	}
	return []robustness.Recipe{
		outage("partition", "disconnect", "connect", nil),
		outage("power-cut", "power-off", "power-on", map[string]history.Loss{"events": history.Everything}),
		strike("lose-volume-and-operator", edited, nil, func(victim string, _ []string) {
			p.loseVolumes(g, victim)
			p.killOperator(g)
		}),
		strike("damage-and-kill-operator", edited, nil, func(victim string, _ []string) {
			p.tearLog(g, victim)
			g.Eventually(func(g Gomega) string { return p.savedRecord(g).Shard(edited).Replacing.Member }).WithPolling(closely).Should(Equal(victim))
			p.killOperator(g)
		}),
		strike("lose-memory-quorum-and-operator", "maps", map[string]history.Loss{"maps": history.Everything}, func(victim string, others []string) {
			p.loseVolumes(g, victim, others[0])
			g.Eventually(func(g Gomega) string { return string(p.savedRecord(g).Shard("maps").Rebuild.Cause) }).WithPolling(closely).ShouldNot(BeEmpty())
			p.killOperator(g)
		}),
		strike("lose-single-memory", "events", map[string]history.Loss{"events": history.Everything}, func(victim string, _ []string) { p.loseVolumes(g, victim) }),
	}
}
