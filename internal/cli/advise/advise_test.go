package advise_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/advise"
	"github.com/shardplane/shardplane/internal/etcd/load"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/support/shard"
)

// kind is the load on a folder below the prefix.
func kind(folder string, mebibytes int64, writes float64) load.Kind {
	k := stats.PrefixOf("").KindOf("/" + folder + "/a")
	return load.Kind{Name: k.Name, Class: k.Class, Routable: k.CanRoute(), Objects: 1000, Bytes: mebibytes << 20, Writes: writes}
}

// sample has a default shard with etcd's own quota of 2 GiB.
func sample(kinds ...load.Kind) *load.Sample {
	return &load.Sample{WindowSeconds: 10, Shards: []load.Shard{{Name: shard.Default}}, Kinds: kinds}
}

// paste puts the advice into a plane, which must be valid, and returns that plane's spec.
func paste(g Gomega, advice advise.Advice) (block string, _ *v1alpha1.HostedControlPlaneSpec) {
	block, err := advice.YAML()
	g.Expect(err).NotTo(HaveOccurred())
	file, err := manifest.Read(strings.NewReader(`apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: demo}
spec:
  etcd:
    managed:
      storage: {}
      `+strings.ReplaceAll(block, "\n", "\n      ")), "the advice")
	g.Expect(err).NotTo(HaveOccurred(), block)
	return block, &file.Plane.Spec
}

func layout(spec *v1alpha1.HostedControlPlaneSpec) string {
	var entries []string
	for _, s := range shard.FromSpec(spec)[1:] {
		var kinds []string
		for _, r := range s.Resources {
			kinds = append(kinds, r.Resource)
		}
		entries = append(entries, fmt.Sprintf("%s×%d%s%v", s.Name, s.Replicas, map[bool]string{true: " in memory"}[s.InMemory()], kinds))
	}
	return strings.Join(entries, " ")
}

func with(shards ...string) string {
	return "etcd: {managed: {shards: [" + strings.Join(shards, ",") + "]}}"
}

const eventsInMemory = `{name: events, replicas: 1, storage: {type: EmptyDir}, resources: [{apiGroup: "", resource: events}]}`

func TestAdvice(t *testing.T) {
	churning := kind("configmaps", 1, 1)
	churning.WrittenBytes = 1 << 20
	long := strings.Repeat("a", 63)
	var ten []string
	for i, k := range shard.Kinds()[3:13] {
		ten = append(ten, fmt.Sprintf(`{name: s%d, replicas: 1, resources: [{apiGroup: "", resource: %s}]}`, i, k.Resource))
	}
	for _, c := range []struct {
		name, spec string
		kinds      []load.Kind
		// want is the layout, or empty if that must stay.
		want, says string
	}{
		{name: "an empty etcd", says: "No shard is needed"},
		{name: "just below every threshold", kinds: []load.Kind{kind("events", 204, 19), kind("pods", 511, 49), kind("example.com/widgets", 1, 49)},
			says: "Nearest to needing a shard is pods: 511 MiB with history, 25% of the 2.0 GiB quota"},
		{name: "busy Events and Leases", kinds: []load.Kind{kind("events", 1, 20), kind("leases", 1, 30)},
			want: "leases×3[leases] events×1 in memory[events]", says: "events: 20.0 writes/s, against a threshold of 20"},
		{name: "large Secrets and busy Pods", kinds: []load.Kind{kind("secrets", 512, 0), kind("pods", 1, 100)},
			want: "pods×3[pods] secrets×3[secrets]", says: "512 MiB with history, 25% of the 2.0 GiB quota"},
		{name: "few writes of large objects", kinds: []load.Kind{churning}, want: "configmaps×3[configmaps]", says: "601 MiB with history"},
		{name: "Events too large for memory", kinds: []load.Kind{kind("events", 1500, 1)}, want: "events×3[events]", says: "1.5 GiB"},
		{name: "a volume too small for memory", spec: "etcd: {managed: {storage: {persistentVolume: {size: 128Mi}}}}", kinds: []load.Kind{kind("events", 1, 99)},
			want: "events×3[events]", says: "99.0 writes/s"},
		{name: "a plane of single replicas", spec: "controllerAvailabilityPolicy: SingleReplica", kinds: []load.Kind{kind("pods", 1, 99)},
			want: "pods×1[pods]", says: "99.0 writes/s"},
		{name: "a kind that outgrows any shard", kinds: []load.Kind{kind("secrets", 3500, 0)}, want: "secrets×3[secrets]", says: "Shard secrets needs 3.4 GiB"},
		{name: "a kind of a later version", kinds: []load.Kind{kind("podcertificaterequests", 1, 99)}, says: "once spec.version names"},
		{name: "large CRDs", kinds: []load.Kind{kind("apiextensions.k8s.io/customresourcedefinitions", 600, 0)},
			says: "customresourcedefinitions.apiextensions.k8s.io: 1,000 objects, 600 MiB"},
		{name: "custom resources that are most of little", kinds: []load.Kind{kind("example.com/widgets", 90, 5), kind("pods", 1, 0)}, says: "No shard is needed"},
		{name: "custom resources that dominate together", kinds: []load.Kind{kind("example.com/secrets", 1, 30), kind("a.io/b", 1, 30), kind("roles", 1, 0)},
			want: "custom-resources×3[* *]", says: `{apiGroup: "a.io", resource: '*'}  # 1,000 objects, 1.0 MiB, 30.0 writes/s`},
		{name: "a large custom kind", spec: with(eventsInMemory), kinds: []load.Kind{kind("example.com/widgets", 1300, 0)},
			want: "events×1 in memory[events] widgets×3[widgets]", says: "quota: 3Gi\n  replicas: 3\n  storage:\n    size: 7Gi"},
		{name: "objects that pile up", kinds: []load.Kind{kind("example.com/widgets", 900, 0)},
			want: "widgets×3[widgets]", says: "ResourceQuota for count/widgets.example.com"},
		{name: "a busy kind whose group has a shard", spec: with(`{name: ci, replicas: 3, resources: [{apiGroup: tekton.dev, resource: "*"}]}`),
			kinds: []load.Kind{kind("tekton.dev/taskruns", 1, 500)}, says: "Kept: 500.0 writes/s"},
		{name: "plurals that are no names of shards", kinds: []load.Kind{kind("a.io/default", 1, 99), kind("a.io/on", 1, 98), kind("a.io/"+long, 1, 97)},
			want: "default-2×3[default] on×3[on] " + long[:45] + "×3[" + long + "]", says: "99.0 writes/s"},
		{name: "more objects than an apiserver has asked memory for", kinds: []load.Kind{kind("example.com/widgets", 227, 0), kind("events", 100, 0)},
			says: "It requests 512Mi; set spec.components.kubeAPIServer.resources.requests.memory to 1280Mi."},
		{name: "a busy shard", spec: with(eventsInMemory), kinds: []load.Kind{kind("events", 1, 500)}, says: "Kept: 500.0 writes/s"},
		{name: "a quiet shard", spec: with(eventsInMemory), says: "No change is needed"},
		{name: "a kind in the middle of a move", kinds: []load.Kind{kind("pods", 300, 30), kind("pods", 300, 30)}, says: "No shard is needed"},
		{name: "Secrets in memory", spec: with(strings.ReplaceAll(eventsInMemory, "events", "secrets")), want: "secrets×1[secrets]", says: "Changed from EmptyDir"},
		{name: "a shared shard whose name is wanted", kinds: []load.Kind{kind("events", 1, 99)},
			spec: with(`{name: events, replicas: 3, resources: [{apiGroup: "", resource: events}, {apiGroup: events.k8s.io, resource: events}, {apiGroup: "", resource: pods}]}`),
			want: "events×3[pods] events-2×1 in memory[events events]", says: "events moves to a shard of its own"},
		{name: "no room for a shard", spec: with(ten...), kinds: []load.Kind{kind("events", 1, 99)}, says: "a plane can have only 10"},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, present := NewWithT(t), &testshard.Spec(t, c.spec).Spec
			before := present.DeepCopy()
			advice, err := advise.For(sample(c.kinds...), present)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(present).To(Equal(before))
			block, pasted := paste(g, advice)
			if c.want == "" {
				c.want = layout(present)
				g.Expect(block).To(HavePrefix("# No "))
			}
			g.Expect(layout(pasted)).To(Equal(c.want), block)
			g.Expect(block).To(ContainSubstring(c.says))
		})
	}
}

func TestTheBlockKeepsSettingsAndTextStaysText(t *testing.T) {
	g := NewWithT(t)
	present := &testshard.Spec(t, with(`{name: "no", replicas: 3, quota: 512Mi, scheduling: {nodeSelector: {disk: nvme}}, resources: [{apiGroup: "", resource: pods}]}`)).Spec
	measured := sample(kind("events", 30, 120))
	measured.Shards = append(measured.Shards, load.Shard{Name: "no", Problem: "down\nshards: []\u2028\x1b"})
	advice, err := advise.For(measured, present)
	g.Expect(err).NotTo(HaveOccurred())
	block, pasted := paste(g, advice)
	g.Expect(pasted.Etcd.Managed.Shards[0]).To(Equal(present.Etcd.Managed.Shards[0]))
	g.Expect(block).To(Equal(`# Put this under spec.etcd.managed, in place of any shards there. Writes were counted over 10s.
# Each apiserver needs about 384Mi of memory, as it caches 0 B of objects.
# Shard no was not measured: down shards: []` + "  " + `
shards:
# Kept as it is, since it was not measured.
- name: "no"
  resources:
  - {apiGroup: "", resource: pods}  # not measured
  quota: 512Mi
  replicas: 3
  scheduling:
    nodeSelector:
      disk: nvme
# New, for events: 120.0 writes/s, against a threshold of 20.
# One member in memory, as nothing depends on Events. A restart loses them.
- name: events
  resources:
  - {apiGroup: "", resource: events}  # 1,000 objects, 30 MiB, 120.0 writes/s
  replicas: 1
  storage:
    type: EmptyDir
`))
}

func TestNoAdviceWithoutTheDefaultShardOrForUnmanagedEtcd(t *testing.T) {
	g, down := NewWithT(t), sample()
	down.Shards[0].Problem = "it is down"
	g.Expect(advise.For(down, nil)).Error().To(MatchError(HaveSuffix("which was not measured: it is down")))
	g.Expect(advise.For(sample(), &testshard.Spec(t, "etcd: {unmanaged: {}}").Spec)).Error().To(MatchError(ContainSubstring("--endpoints")))
}

func TestAnyLoadGivesAValidBlockThatSettles(t *testing.T) {
	folders := []string{"example.com/widgets", "apiregistration.k8s.io/apiservices", "stray"}
	for _, k := range shard.Kinds() {
		folders = append(folders, k.Prefix)
	}
	rapid.Check(t, func(t *rapid.T) {
		g, measured := NewGomega(func(message string, _ ...int) { t.Fatal(message) }), sample()
		heavy := rapid.IntRange(0, 15).Draw(t, "heavy")
		for i, folder := range rapid.Permutation(folders).Draw(t, "folders") {
			if measured.Kinds = append(measured.Kinds, kind(folder, 1, 0)); i < heavy || folder == folders[0] {
				measured.Kinds[i] = kind(folder, rapid.Int64Range(0, 3000).Draw(t, "MiB"), float64(rapid.IntRange(0, 500).Draw(t, "writes")))
			}
		}
		first, err := advise.For(measured, nil)
		g.Expect(err).NotTo(HaveOccurred())
		_, pasted := paste(g, first)
		g.Expect(slices.DeleteFunc(shard.FromSpec(pasted), func(s shard.Shard) bool {
			return !s.InMemory() || slices.Equal(s.Kinds(), []string{"events"})
		})).To(BeEmpty())
		second, err := advise.For(measured, pasted)
		g.Expect(second.Verdict, err).To(HavePrefix("No "))
	})
}
