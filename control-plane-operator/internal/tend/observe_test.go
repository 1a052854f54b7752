package tend

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/support/shard"
)

var created = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func podOf(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	var p corev1.Pod
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(text), &p)).To(Succeed())
	p.Name, p.Namespace, p.CreationTimestamp.Time = "etcd-0", "demo", created
	p.Labels = map[string]string{appsv1.StatefulSetRevisionLabel: "r2"}
	return &p
}

func TestAssess(t *testing.T) {
	g := NewWithT(t)
	s := Shard{Env: &Env{RestartTimeout: 5 * time.Minute}, Shard: shard.Shard{Name: shard.Default, Replicas: 1}, Identity: record.Identity{Plane: "ours"}}
	set := &appsv1.StatefulSet{Status: appsv1.StatefulSetStatus{UpdateRevision: "r2"}}
	set.Spec.Template.Annotations = map[string]string{"shardplane.io/template-hash": "h2"}
	look := func(pod, flags, plane string, age time.Duration) ShardReport {
		state := testshard.StateOf([]string{flags})
		state[0].Member, state[0].Identity = etcdcluster.Member{Name: "etcd-0"}, &record.Identity{Plane: plane}
		return s.assess(Workload{Set: set, Pods: []*corev1.Pod{podOf(t, pod)}}, make([]heal.Process, 1), state, ShardReport{}, created.Add(age))
	}
	const isReady = `status: {conditions: [{type: Ready, status: "True"}]}`

	g.Expect(look(isReady, "L", "ours", time.Hour)).To(Equal(ShardReport{Available: true, AllHealthy: true, Healthy: 1, Good: "h2", Template: "h2/"}))
	g.Expect(look(isReady, "L", "theirs", time.Hour)).To(And(HaveField("WrongData", true), HaveField("Available", false)))
	g.Expect(look("{}", "D", "", time.Minute)).To(And(HaveField("Starting", true), HaveField("Stuck", BeZero())))
	g.Expect(look("{}", "D", "", 6*time.Minute)).To(And(HaveField("Starting", false), HaveField("Stuck", "h2")))
	g.Expect(look("{}", "N", "", 6*time.Minute)).To(HaveField("Stuck", BeZero()), "a learner may take long")
	absent := func(template string, age time.Duration) ShardReport {
		previous := ShardReport{Since: created, MissingSince: created, Template: template}
		return s.assess(Workload{Set: set, Pods: []*corev1.Pod{nil}}, make([]heal.Process, 1), nil, previous, created.Add(age))
	}
	g.Expect(absent("h2/", time.Minute)).To(HaveField("Stuck", BeZero()))
	g.Expect(absent("h2/", 6*time.Minute)).To(HaveField("Stuck", "h2"))
	g.Expect(absent("h1/", 6*time.Minute)).To(HaveField("Stuck", BeZero()), "a correction gets its own time")
	g.Expect(look(isReady, "D", "", time.Hour)).To(And(
		HaveField("Problem", "etcd-0 is ready, but does not answer the operator"), HaveField("Stuck", BeZero())))
}
