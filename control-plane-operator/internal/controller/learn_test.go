package controller

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/control-plane-operator/internal/tend"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestShardFormsOnItsOwnQuorum(t *testing.T) {
	for name, c := range map[string]struct {
		available, whole bool
		revisionsBehind  int64
		after            time.Duration
		want             record.Phase
	}{
		"every founder":             {available: true, whole: true, want: record.Formed},
		"no quorum":                 {after: time.Hour, want: record.Founding},
		"a quorum, at first":        {available: true, want: record.Founding},
		"a quorum, after a while":   {available: true, after: 2 * time.Minute, want: record.Formed},
		"a look at an earlier life": {available: true, whole: true, revisionsBehind: 1, want: record.Founding},
	} {
		rec := testshard.Plane(t, "{}").Record
		s := &rec.Shards[0]
		report := tend.ShardReport{Available: c.available, AllHealthy: c.whole, Incarnation: s.Incarnation}
		report.Incarnation.StartRevision -= c.revisionsBehind
		learn(rec, s.Name, report, s.Incarnation.Since.Add(c.after))
		NewWithT(t).Expect(s.Phase).To(Equal(c.want), name)
	}
}

func TestNewIncarnationIsRecordedAndToldOnce(t *testing.T) {
	g, rec := NewWithT(t), testshard.Plane(t, "{}").Record
	s := &rec.Shards[0]
	s.Phase = record.Formed
	report := tend.ShardReport{Available: true, Incarnation: rec.NextIncarnation(time.Now())}
	g.Expect(learn(rec, s.Name, report, time.Now())).To(HaveLen(1))
	g.Expect(s.Incarnation).To(Equal(report.Incarnation))
	g.Expect(learn(rec, s.Name, report, time.Now())).To(BeEmpty())
}

func TestControllersAreStoppedForAHistoryThatBeganUnderThem(t *testing.T) {
	for kind, want := range map[string]bool{"events": false, "configmaps": true} {
		g, rec := NewWithT(t), testshard.Plane(t, "{}").Record
		s := &rec.Shards[0]
		s.Phase, s.Kinds = record.Formed, []string{kind}
		learn(rec, s.Name, tend.ShardReport{Available: true, Incarnation: s.Incarnation}, time.Now())
		g.Expect(rec.HoldsControllers()).To(BeFalse(), kind)
		learn(rec, s.Name, tend.ShardReport{Available: true, Incarnation: rec.NextIncarnation(time.Now())}, time.Now())
		g.Expect(rec.HoldsControllers()).To(Equal(want), kind)
	}
}

func TestTemplateIsRejectedOnlyIfAnotherWasGood(t *testing.T) {
	for name, c := range map[string]struct {
		goodHash, stuckHash string
		rejected            bool
	}{
		"the wanted template is stuck":    {"old", "new", true},
		"none was ever good":              {"", "new", false},
		"the stuck one was good before":   {"new", "new", false},
		"the spec has moved on meanwhile": {"old", "older", false},
		"nothing is stuck":                {"old", "", false},
	} {
		rec := testshard.Plane(t, "{}").Record
		rec.SetWorkload(record.Workload{Name: "etcd", TemplateHash: "new"})
		if c.goodHash != "" {
			learn(rec, "default", tend.ShardReport{Good: c.goodHash}, time.Now())
		}
		learn(rec, "default", tend.ShardReport{Stuck: c.stuckHash}, time.Now())
		NewWithT(t).Expect(rec.Workload("etcd").Rejected != "").To(Equal(c.rejected), name)
	}
}
