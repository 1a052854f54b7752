package record_test

import (
	_ "embed"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

// format1 is what users have stored. It must open whole for ever, so it is never regenerated.
//
//go:embed testdata/format-1.json
var format1 string

const format1Spec = `
controllerAvailabilityPolicy: SingleReplica
etcd:
  managed:
    storage: {persistentVolume: {size: 8192Mi, storageClassName: fast}}
    shards:
    - name: noisy
      replicas: 1
      storage: {type: EmptyDir}
      resources: [{apiGroup: coordination.k8s.io, resource: leases}, {resource: events}]`

func stored(g *WithT) *record.Record {
	rec, err := record.Decode([]byte(format1))
	g.Expect(err).NotTo(HaveOccurred())
	return rec
}

func TestFormat1OpensWhole(t *testing.T) {
	g := NewWithT(t)
	g.Expect(stored(g).Encode()).To(BeEquivalentTo(format1))
}

func TestDecodeRefusesWhatItCannotTrust(t *testing.T) {
	for text, want := range map[string]string{
		"":   "damaged",
		"{}": "lacks its format",
		strings.Replace(format1, `"format": 1`, `"format": 2`, 1): "use a newer release",
	} {
		NewWithT(t).Expect(record.Decode([]byte(text))).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestConflicts(t *testing.T) {
	g := NewWithT(t)
	g.Expect(stored(g).Conflicts(&testshard.Spec(t, format1Spec).Spec)).To(BeEmpty(), "a newer default version is no conflict")
	edited := strings.NewReplacer("SingleReplica", "HighlyAvailable", "replicas: 1", "replicas: 3", "EmptyDir", "PersistentVolume",
		"8192Mi", "9Gi", "fast", "slow", "managed:", "managed:\n    version: v3.7.4").Replace(format1Spec)
	g.Expect(stored(g).Conflicts(&testshard.Spec(t, edited).Spec)).To(BeEmpty(), "these are carried out")
	for _, c := range []struct{ old, new, want string }{
		{"etcd:", "version: v1.33.3\netcd:", "spec.version: Forbidden: the plane has run v1.33.4, and Kubernetes has no downgrades"},
		{"etcd:", "version: v1.35.0\netcd:", "spec.version: Forbidden: the plane has v1.33.4, and v1.35.0 would skip a minor version; go to v1.34 first"},
		{"etcd:", "issuerURL: https://other\netcd:", "spec.issuerURL"},
		{"etcd:", "networking: {serviceNetwork: [{cidr: 10.0.0.0/16}]}\netcd:", "spec.networking.serviceNetwork"},
		{"etcd:", "etcd:\n  keyPrefix: kubernetes.io", "spec.etcd.keyPrefix"},
		{"managed:", "managed:\n    version: v3.6.9", "spec.etcd.managed.version: Forbidden: the plane has run etcd v3.6.17"},
		{"managed:", "managed:\n    version: v3.8.0", "go to v3.7 first"},
		{"resource: events", "resource: pods", "shards[0].storage.allowDataLoss: Required value: in memory, pods would be lost"},
	} {
		spec := &testshard.Spec(t, strings.Replace(format1Spec, c.old, c.new, 1)).Spec
		g.Expect(stored(g).Conflicts(spec).ToAggregate()).To(MatchError(ContainSubstring(c.want)))
	}
}

func TestRevisionsNeverGoBack(t *testing.T) {
	g := NewWithT(t)
	rec := stored(g)
	first := rec.Shards[0].Incarnation
	next := func(after time.Duration) int64 { return rec.NextIncarnation(first.Since.Add(after)).StartRevision }
	g.Expect(next(-time.Hour)).To(Equal(first.StartRevision+1e9), "on a clock that is behind")
	g.Expect(next(2*time.Second)-next(time.Second)).To(BeEquivalentTo(1e6), "twice from one record")
	g.Expect(next(50*365*24*time.Hour)).To(BeNumerically("<", int64(1)<<53), "JavaScript clients can hold it")
}

func TestIdentityCheck(t *testing.T) {
	g := NewWithT(t)
	rec := stored(g)
	want := rec.Identity(rec.Shard("noisy"))
	with := func(change func(*record.Identity)) error {
		found := want
		change(&found)
		return want.Check(&found)
	}
	g.Expect(with(func(id *record.Identity) { id.Incarnation.Token = "later" })).To(Succeed())
	g.Expect(with(func(id *record.Identity) { id.Plane = "OTHER" })).To(MatchError(ContainSubstring("plane OTHER")))
	g.Expect(with(func(id *record.Identity) { id.Shard = "default" })).To(MatchError(ContainSubstring("shard default")))
	g.Expect(with(func(id *record.Identity) { id.Generation = 2 })).To(MatchError(ContainSubstring("generation 2")))
	g.Expect(with(func(id *record.Identity) { id.Kinds = append([]string{"configmaps"}, id.Kinds...) })).To(Succeed(), "a kind is leaving")
	g.Expect(with(func(id *record.Identity) { id.Kinds = id.Kinds[1:] })).To(MatchError(ContainSubstring("holds the kinds")))
	g.Expect(with(func(id *record.Identity) { id.Layout++ })).To(MatchError(ContainSubstring("kinds of layout 2")))
	g.Expect(want.Check(nil)).To(MatchError(ContainSubstring("has no key")))
}
