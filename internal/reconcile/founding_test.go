package reconcile

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestShardFormsOnItsOwnQuorum(t *testing.T) {
	for name, c := range map[string]struct {
		available, whole bool
		revisionsBehind  int64
		after            time.Duration
		want             record.Phase
	}{
		"every founder":           {available: true, whole: true, want: record.Formed},
		"no quorum":               {after: time.Hour, want: record.Founding},
		"a quorum, at first":      {available: true, want: record.Founding},
		"a quorum, after a while": {available: true, after: 2 * time.Minute, want: record.Formed},
		"an earlier history":      {available: true, whole: true, revisionsBehind: 1, want: record.Founding},
	} {
		rec := testshard.Plane(t, "{}").Record
		s := &rec.Shards[0]
		report := observed.Shard{Available: c.available, AllHealthy: c.whole, Incarnation: s.Incarnation}
		report.Incarnation.StartRevision -= c.revisionsBehind
		learnIncarnation(s, report, s.Incarnation.Since.Add(c.after))
		NewWithT(t).Expect(s.Phase).To(Equal(c.want), name)
	}
}

func TestNewIncarnationIsRecordedAndToldOnce(t *testing.T) {
	g, rec := NewWithT(t), testshard.Plane(t, "{}").Record
	s := &rec.Shards[0]
	s.Phase = record.Formed
	report := observed.Shard{Available: true, Incarnation: rec.NextIncarnation(time.Now())}
	g.Expect(learnIncarnation(s, report, time.Now())).To(HaveLen(1))
	g.Expect(s.Incarnation).To(Equal(report.Incarnation))
	g.Expect(learnIncarnation(s, report, time.Now())).To(BeEmpty())
}

func TestControllersAreStoppedForAHistoryThatBeganUnderThem(t *testing.T) {
	for kind, want := range map[string]bool{"events": false, "configmaps": true} {
		g, rec := NewWithT(t), testshard.Plane(t, "{}").Record
		s := &rec.Shards[0]
		s.Phase, s.Kinds = record.Formed, []string{kind}
		learnIncarnation(s, observed.Shard{Available: true, Incarnation: s.Incarnation}, time.Now())
		g.Expect(rec.HoldsControllers()).To(BeFalse(), kind)
		learnIncarnation(s, observed.Shard{Available: true, Incarnation: rec.NextIncarnation(time.Now())}, time.Now())
		g.Expect(rec.HoldsControllers()).To(Equal(want), kind)
	}
}
