//go:build e2e

package e2e

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/shard"
)

// TestExamplePlane follows examples/sharded.yaml from its creation to its end.
func TestExamplePlane(t *testing.T) {
	newHosted(t, "../../examples/sharded.yaml").live(t, []step{
		{name: "turns Available with restricted pods", run: becomesAvailable},
		{name: "has an operator that trusts the public authorities", run: imageHasPublicAuthorities},
		{name: "keeps each kind in its shard", run: keysAreInTheirShards},
		{name: "runs the controllers and isolates Events", run: clusterWorks},
		{name: "shows its members in status", run: statusShowsMembers},
		{name: "shows each kind's load, and needs no other shards", run: loadIsMeasured},
		{name: "refuses certificates of other authorities", run: foreignCertificatesAreRefused},
		{name: "serves metrics to the scraper alone", run: onlyTheScraperScrapes},
		{name: "shuts out unrelated pods", run: unrelatedPodIsShutOut},
		{name: "is not written to by a new operator", run: settledPlaneIsLeftAlone},
		{name: "gets a deleted member back with its data", run: deletedMemberReturns},
		{name: "defragments on request", run: defragmentsOnRequest},
		{name: "is tended from outside the cluster", long: true, run: operatorWorksFromOutside},
		{name: "restarts a changed shard in order", long: true, run: changedShardRestartsInOrder},
		{name: "takes back a member that lost its volume", long: true, run: emptiedMemberRejoins},
		{name: "serves on while Events start anew", long: true, run: memoryShardStartsAnew},
		{name: "withdraws a template that does not start", long: true, run: badTemplateIsWithdrawn},
		{name: "shrinks two shards unattended", long: true, run: twoShardsShrink},
		{name: "leaves its data when deleted", run: deletionKeepsData},
		{name: "is adopted only when asked", long: true, run: adoptionIsExplicit},
		{name: "leaves nothing when told to", long: true, run: deletionWipesData},
	})
}

func becomesAvailable(g *WithT, p *hosted) {
	g.Expect(kube.Create(p.ctx, p.hcp.DeepCopy())).To(Succeed())
	p.awaitSettled(g)
	// The namespace does enforce the level that the plane's pods were admitted under.
	lax := &corev1.Pod{ObjectMeta: p.meta("lax"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: busybox}}}}
	g.Expect(kube.Create(p.ctx, lax)).To(MatchError(ContainSubstring(`violates PodSecurity "restricted`)))
}

// imageHasPublicAuthorities stands for the pods of backups too, which run the same program.
func imageHasPublicAuthorities(g *WithT, p *hosted) {
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(operatorNamespace)
	log, err := pods.GetLogs(p.leadingOperator(g), &corev1.PodLogOptions{Container: "operator"}).DoRaw(p.ctx)
	g.Expect(string(log), err).To(MatchRegexp(`publicAuthorities=[1-9]\d+`))
}

func keysAreInTheirShards(g *WithT, p *hosted) {
	api := p.api(g)
	for home, k := range map[string]kind{shard.Default: configMaps, "events": events, "leases": leases} {
		g.Expect(k.write(p.ctx, api, "routed")).To(Succeed())
		g.Eventually(countKeys).WithArguments(p.ctx, p.etcd(g, home), 0, "/registry/"+k.prefix+"/default/routed").Should(BeEquivalentTo(1))
		for _, other := range shard.FromSpec(&p.hcp.Spec) {
			if other.Name != home {
				g.Expect(countKeys(p.ctx, p.etcd(g, other.Name), 0, "/registry/"+k.prefix+"/")).To(BeZero(), "%s in shard %s", k.prefix, other.Name)
			}
		}
	}
}

func clusterWorks(g *WithT, p *hosted) {
	api := p.api(g)
	g.Eventually(func() error {
		_, err := api.CoreV1().ServiceAccounts(guestNamespace).Get(p.ctx, "default", metav1.GetOptions{})
		return err
	}).Should(Succeed(), "kube-controller-manager makes the default account")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "homeless"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: busybox}}}}
	g.Expect(api.CoreV1().Pods(guestNamespace).Create(p.ctx, pod, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	g.Eventually(func() (*corev1.Pod, error) {
		return api.CoreV1().Pods(guestNamespace).Get(p.ctx, pod.Name, metav1.GetOptions{})
	}).Should(HaveField("Status.Conditions", ContainElement(HaveField("Reason", corev1.PodReasonUnschedulable))), "kube-scheduler finds no node")
	g.Expect(api.FlowcontrolV1().FlowSchemas().Get(p.ctx, guest.EventsLevel, metav1.GetOptions{})).
		To(HaveField("Spec.PriorityLevelConfiguration.Name", guest.EventsLevel))
	g.Expect(api.Discovery().RESTClient().Get().AbsPath("/.well-known/openid-configuration").DoRaw(p.ctx)).
		To(ContainSubstring(`"jwks_uri":"https://kubernetes.default.svc/openid/v1/jwks"`))
}

func statusShowsMembers(g *WithT, p *hosted) {
	out, err := shardplane(p.ctx, "status", p.hcp.Name, "-n", p.ns, "-o", "json")
	g.Expect(err).NotTo(HaveOccurred())
	var view status.Plane
	g.Expect(json.Unmarshal(out, &view)).To(Succeed())
	g.Expect(view.Conditions).To(ContainElements(
		HaveField("Type", "Available"), HaveField("Type", "Progressing"), HaveField("Type", "Degraded"),
		HaveField("Type", "ValidConfiguration"), HaveField("Type", "EtcdAvailable"), HaveField("Type", "Ready")))
	g.Expect(view.Shards).To(HaveLen(len(shard.FromSpec(&p.hcp.Spec))))
	for _, s := range view.Shards {
		g.Expect(s.Members).To(HaveLen(int(p.shard(s.Name).Replicas)))
		g.Expect(s.Members).To(HaveEach(And(HaveField("Healthy", true), HaveField("DBSize", BeNumerically(">", 0)))))
		g.Expect(s.Members).To(ContainElement(HaveField("Leader", true)))
	}
}
