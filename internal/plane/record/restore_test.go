package record_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestANewPlaneInheritsWhatItsSpecLeavesAtTheDefault(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	origin := &record.Origin{Version: "v1.33.4", KeyPrefix: "/tenant", Issuer: "https://issuer", ServiceCIDRs: []string{"10.9.0.0/24"}}
	silent := &testshard.Spec(t, "{restore: {from: /b}, issuerURL: 'https://kubernetes.default.svc', etcd: {keyPrefix: /registry}}").Spec
	rec := record.New(record.Owner{}, silent, now)
	g.Expect(rec.Misfits(origin, silent)).To(BeEmpty())
	rec.TakeOrigin(origin, silent, now)
	g.Expect(rec).To(And(HaveField("Version", "v1.33.4"), HaveField("KeyPrefix", "/tenant"), HaveField("Issuer", "https://issuer"), HaveField("ServiceCIDRs", origin.ServiceCIDRs)))
	g.Expect(rec.Conflicts(silent)).To(BeEmpty())

	other := &testshard.Spec(t, "{restore: {from: /b}, version: v1.34.3, issuerURL: 'https://x', etcd: {keyPrefix: /x}, networking: {serviceNetwork: [{cidr: 10.1.0.0/16}]}}").Spec
	g.Expect(record.New(record.Owner{}, other, now).Misfits(origin, other)).To(HaveLen(3), "the next minor version reads the data")
	g.Expect(rec.Conflicts(other)).To(HaveLen(3))
	other.Version = "v1.35.0"
	g.Expect(record.New(record.Owner{}, other, now).Misfits(origin, other)).To(HaveLen(4))
	g.Expect(rec.Conflicts(other)).To(HaveLen(4))
}

func TestRevisionsOnlyRiseThroughRestoresAndMovesWhateverTheClock(t *testing.T) {
	specs := []*v1alpha1.HostedControlPlaneSpec{
		&testshard.Spec(t, "{}").Spec,
		&testshard.Spec(t, "etcd: {managed: {shards: [{name: a, replicas: 1, resources: [{resource: pods}]}]}}").Spec,
		&testshard.Spec(t, "etcd: {managed: {shards: [{name: b, replicas: 1, resources: [{resource: pods}, {resource: secrets}]}]}}").Spec,
	}
	rapid.Check(t, func(t *rapid.T) {
		now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		rec, confirmations := record.New(record.Owner{}, specs[0], now), sets.New[string]()
		origin := &record.Origin{Revision: rec.Shards[0].Incarnation.StartRevision}
		for range 8 {
			if confirmations.Has(rec.Confirmation()) {
				t.Fatalf("the confirmation %s is good for a second time", rec.Confirmation())
			}
			confirmations.Insert(rec.Confirmation())
			now = now.Add(time.Duration(rapid.IntRange(-10000, 100).Draw(t, "hours")) * time.Hour)
			highest := slices.MaxFunc(rec.Shards, func(a, b record.Shard) int {
				return cmp.Compare(a.Incarnation.StartRevision, b.Incarnation.StartRevision)
			})
			if spec := rapid.SampledFrom(specs).Draw(t, "spec"); rapid.Bool().Draw(t, "restore") {
				rec.Restore = record.NewRestoreInPlace("request", v1alpha1.Restore{}, spec, now)
				rec.TakeOrigin(origin, spec, now)
				if slices.ContainsFunc(rec.Move.Other.Places, rec.Now().Has) || rec.Seeds(&rec.Shards[0]) || !rec.Seeds(&rec.Move.Standby[0]) {
					t.Fatalf("the restore to %+v touches a generation of %+v", rec.Move.Other, rec.Now())
				}
			} else {
				rec.BeginMove(spec, now)
			}
			for _, s := range rec.Move.Standby {
				if s.Incarnation.StartRevision < highest.Incarnation.StartRevision+1e9 {
					t.Fatalf("shard %s starts at %d, after %d", s.Name, s.Incarnation.StartRevision, highest.Incarnation.StartRevision)
				}
			}
			rec = rec.Other()
			rec.Move, rec.Restore = nil, nil
		}
	})
}

func TestANewPlaneBeginsAboveWhatItIsTold(t *testing.T) {
	spec, now := &testshard.Spec(t, "restore: {from: /b, aboveRevision: 7000000000000000}").Spec, time.Now()
	rec := record.New(record.Owner{}, spec, now)
	rec.TakeOrigin(&record.Origin{Revision: 5}, spec, now)
	NewWithT(t).Expect(rec.Shards[0].Incarnation.StartRevision).To(BeNumerically(">", int64(7e15)))
}
