package keyspace_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

func TestRangesAgreeWithTheirKeys(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 0))
	keys := []string{keyspace.Edge, "a", "a\x00", "a.b", "a/", "a/x", "a0", "b", "b/x", "b0", "c"}
	for range 2000 {
		var parts []keyspace.Range
		for range random.IntN(4) {
			from := random.IntN(len(keys))
			parts = append(parts, keyspace.Range{Start: keys[from], End: append(keys[from+1:], keyspace.Edge)[random.IntN(len(keys)-from)]})
		}
		union := keyspace.Union(parts...)
		for _, key := range keys {
			g.Expect(union.Has(key)).To(Equal(keyspace.Ranges(parts).Has(key)), "%q in %q", key, parts)
			g.Expect(union.Others().Has(key)).NotTo(Equal(union.Has(key)), "%q beside %q", key, parts)
		}
		g.Expect(union.Others().Others()).To(Equal(union))
	}
}

func randomSpec(random *rand.Rand, kinds []shard.Kind) *v1alpha1.HostedControlPlaneSpec {
	managed := &v1alpha1.ManagedEtcdSpec{}
	homes := map[string][]v1alpha1.ShardResource{}
	for _, kind := range kinds {
		home := []string{"a", "b", "c", shard.Default}[random.IntN(4)]
		homes[home] = append(homes[home], kind.ShardResource)
	}
	for _, name := range []string{"a", "b", "c"} {
		if len(homes[name]) > 0 {
			managed.Shards = append(managed.Shards, v1alpha1.ManagedEtcdShard{Name: name, Replicas: 1, Resources: homes[name]})
		}
	}
	return &v1alpha1.HostedControlPlaneSpec{Etcd: v1alpha1.EtcdSpec{Managed: managed}}
}

// Over any series of edits, each key ends where the apiserver looks for it, by one transfer into a new cluster.
func TestEveryKeyGetsToItsShard(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(2, 0))
	kindOf := map[string]string{
		"/p/secrets/ns/x": "secrets", "/p/secrets": "secrets", "/p/secrets.example.com/things/x": "", "/p/secrets-store.csi.x-k8s.io/c/x": "",
		"/p/services/specs/ns/x": "services", "/p/ranges/servicenodeports": "services", "/p/services/endpoints/ns/x": "endpoints",
		"/p/minions/n": "nodes", "/p/pods/ns/x": "", "/p/apiextensions.k8s.io/customresourcedefinitions/x": "", "someone-else's": "",
	}
	kinds := slices.DeleteFunc(shard.Kinds(), func(k shard.Kind) bool { return !slices.Contains(slices.Collect(maps.Values(kindOf)), k.String()) })
	rec, names := record.New(record.Owner{}, randomSpec(random, kinds), time.Now()), sets.New[string]()
	for range 500 {
		spec := randomSpec(random, kinds)
		if rec.Now().Fits(spec) {
			continue
		}
		for _, s := range rec.Shards {
			names.Insert(s.Built().Names().Workload)
		}
		rec.BeginMove(spec, time.Now())
		before, after := rec.Layouts()
		g.Expect(after.Fits(spec)).To(BeTrue())
		transfers := keyspace.Transfers(before, after, "p")
		for _, s := range rec.Move.Standby {
			g.Expect(names).NotTo(HaveKey(s.Built().Names().Workload), "no name is used again")
			names.Insert(s.Built().Names().Workload)
			g.Expect(transfers).To(ContainElement(SatisfyAll(HaveField("To.Name", s.Name), HaveField("From", Not(HaveField("Name", s.Name))))), "a shard starts anew only for a gain")
		}
		for key, kind := range kindOf {
			carrying := slices.DeleteFunc(slices.Clone(transfers), func(t keyspace.Transfer) bool { return !t.Ranges.Has(key) })
			if from, to := before.Of(kind), after.Of(kind); from.Is(to) {
				g.Expect(carrying).To(BeEmpty(), key)
			} else {
				g.Expect(carrying).To(ConsistOf(And(HaveField("From", from), HaveField("To", to))), key)
				g.Expect(before.Has(to)).To(BeFalse(), "%s goes into a cluster with a history", key)
			}
		}
		for _, key := range []string{"compact_rev_key", record.IdentityKey} {
			g.Expect(transfers).To(HaveEach(Satisfy(func(t keyspace.Transfer) bool { return !t.Ranges.Has(key) })), key)
		}
		if random.IntN(3) > 0 {
			rec = rec.Other()
		}
		rec.Move = nil
	}
	g.Expect(len(names)).To(BeNumerically(">", 500))
}
