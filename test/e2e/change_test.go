//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/support/shard"
)

// TestDayTwoEdits edits one small plane under writes. Each step says what it starts from, so any can
// run alone. In this order, little has to be set up between two.
func TestDayTwoEdits(t *testing.T) {
	if testing.Short() {
		t.Skip("it restarts members for many minutes")
	}
	newHosted(t, "testdata/day-two.yaml").live(t, []step{
		{name: "grows and shrinks", run: growsAndShrinks},
		{name: "grows though the operator dies", run: growthOutlivesOperator},
		{name: "takes quota resources scheduling and a sidecar", run: podSettingsRollOut},
		{name: "holds members by OnDelete and by partition", run: strategiesHoldMembers},
		{name: "undoes a rollout", run: undoIsNotFought},
		{name: "bears evictions during a rollout", run: evictionsDuringRollout},
		{name: "restarts on request", run: restartsOnRequest},
		{name: "stops at a bad image", run: badImageIsCorrected},
		{name: "rolls out though the operator dies", run: rolloutOutlivesOperator},
		{name: "replaces volumes though the operator dies", run: largerVolumesReplace},
		{name: "moves to memory and back", run: movesToMemoryAndBack},
		{name: "waits for a class that exists", run: missingClassIsCorrected},
		{name: "expands volumes in place", run: largerVolumesExpand},
		{name: "turns highly available", run: turnsHighlyAvailable},
		{name: "upgrades etcd", run: upgradesEtcd},
		{name: "turns to single replicas", run: turnsToSingleReplicas},
		{name: "shrinks though the operator dies", run: shrinkingOutlivesOperator},
		{name: "moves a single member to another class", run: singleMemberMoves},
	})
}

// The shard that most steps edit, and its pods' label.
const (
	edited    = "leases"
	editedApp = "etcd-leases"
)

const (
	// changeTimeout is for a whole rollout on a busy machine.
	changeTimeout = 8 * time.Minute
	// closely is how often to look for a state that passes.
	closely = 100 * time.Millisecond
	// quietTime is several of the operator's looks at a shard that is changing.
	quietTime = 8 * time.Second
)

type specEdit = func(*v1alpha1.HostedControlPlaneSpec)

func editedShard(spec *v1alpha1.HostedControlPlaneSpec) *v1alpha1.ManagedEtcdShard {
	return &spec.Etcd.Managed.Shards[0]
}

func withMembers(n int32) specEdit {
	return func(spec *v1alpha1.HostedControlPlaneSpec) { editedShard(spec).Replicas = n }
}

func withPolicy(policy v1alpha1.AvailabilityPolicy) specEdit {
	return func(spec *v1alpha1.HostedControlPlaneSpec) { spec.ControllerAvailabilityPolicy = policy }
}

// withMoreQuota gives a template that the shard has never had, and that etcd's metrics tell apart.
func withMoreQuota(spec *v1alpha1.HostedControlPlaneSpec) {
	editedShard(spec).Quota.Add(resource.MustParse("1Mi"))
}

func allEdits(edits ...specEdit) specEdit {
	return func(spec *v1alpha1.HostedControlPlaneSpec) {
		for _, edit := range edits {
			edit(spec)
		}
	}
}

// given brings the plane to where a step starts, and creates it if no step has.
func (p *hosted) given(g *WithT, edits ...specEdit) {
	hcp := p.hcp.DeepCopy()
	allEdits(edits...)(&hcp.Spec)
	if err := kube.Create(p.ctx, hcp); apierrors.IsAlreadyExists(err) {
		p.edit(g, allEdits(edits...))
	} else {
		g.Expect(err).NotTo(HaveOccurred())
	}
	p.awaitComplete(g)
}

// judged runs disturb under writes to both shards, until every rollout is complete.
func (p *hosted) judged(g *WithT, disturb func()) {
	p.t.Helper()
	p.underWrites(g, func() {
		disturb()
		p.awaitComplete(g)
	}, configMaps, leases)
}

// change makes one judged edit.
func (p *hosted) change(g *WithT, edits ...specEdit) {
	p.t.Helper()
	p.judged(g, func() { p.edit(g, allEdits(edits...)) })
}

func (p *hosted) awaitComplete(g *WithT) {
	for _, name := range []string{shard.Default, edited} {
		g.Eventually(p.phase, changeTimeout).WithArguments(name).Should(HavePrefix("Complete"))
	}
	p.awaitSettled(g)
}

// shardStatus is what the operator says of a shard, once it has seen the present spec.
func (p *hosted) shardStatus(g Gomega, name string) v1alpha1.ShardStatus {
	hcp := p.current(g)
	g.Expect(hcp.Status.ObservedGeneration).To(Equal(hcp.Generation))
	i := slices.IndexFunc(hcp.Status.Shards, func(s v1alpha1.ShardStatus) bool { return s.Name == name })
	g.Expect(i).NotTo(Equal(-1), "status has no shard %s", name)
	return hcp.Status.Shards[i]
}

// phase returns "Phase: message".
func (p *hosted) phase(g Gomega, name string) string {
	rollout := p.shardStatus(g, name).Rollout
	g.Expect(rollout).NotTo(BeNil())
	return string(rollout.Phase) + ": " + rollout.Message
}

func (p *hosted) rolloutCommand(verb string, flags ...string) (string, error) {
	out, err := shardplane(p.ctx, append([]string{"rollout", verb, p.hcp.Name, "-n", p.ns, "--timeout", changeTimeout.String()}, flags...)...)
	return string(out), err
}

// memberMetric returns a series of each member of a shard.
func (p *hosted) memberMetric(g Gomega, name, series string) (values []int64) {
	scraper := p.identity(g, "etcd-metrics-client-tls", "etcd-client", "etcd-ca", "ca.crt")
	sample := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`)
	for _, m := range p.etcd(g, name).Members {
		text, err := p.fetch(scraper, strings.TrimSuffix(m.ClientURL, "2379")+"2381/metrics")
		g.Expect(err).NotTo(HaveOccurred())
		match := sample.FindStringSubmatch(text)
		g.Expect(match).NotTo(BeNil(), "%s has no series %s", m.Name, series)
		value, err := strconv.ParseFloat(match[1], 64)
		g.Expect(err).NotTo(HaveOccurred())
		values = append(values, int64(value))
	}
	return values
}

// runningQuotas are those that the edited shard's members report.
func (p *hosted) runningQuotas(g Gomega) []int64 {
	return p.memberMetric(g, edited, "etcd_server_quota_backend_bytes")
}

func (p *hosted) wantedQuota(g Gomega) int64 { return editedShard(&p.current(g).Spec).Quota.Value() }

func leaderName(state etcdcluster.State) string {
	for _, m := range state {
		if m.Leader {
			return m.Name
		}
	}
	return ""
}

func memberIDs(state etcdcluster.State) (ids []uint64) {
	for _, m := range state {
		ids = append(ids, m.ID)
	}
	return ids
}

// membersAway names those of the edited shard's three whose pods are missing or not ready.
func (p *hosted) membersAway(g Gomega) []string {
	pods := p.pods(g, editedApp)
	return slices.DeleteFunc(shard.Shard{Name: edited}.Widest().MemberNames(), func(name string) bool {
		return slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Name == name && isReady(pod) })
	})
}

// alike returns the sorted keys that have the same value in both maps.
func alike[V comparable](a, b map[string]V) (keys []string) {
	for key, value := range a {
		if other, found := b[key]; found && other == value {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
