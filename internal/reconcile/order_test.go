package reconcile

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

func TestOnlyARolloutThatMovesHoldsTheAPIServers(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*conditions.Shard)
		holds  bool
	}{
		"at rest":             {func(*conditions.Shard) {}, false},
		"a new template":      {func(s *conditions.Shard) { s.Workload.TemplateHash = "old" }, true},
		"a member is due":     {func(s *conditions.Shard) { s.Backlog.Due = []string{"etcd-0"} }, true},
		"a member has no pod": {func(s *conditions.Shard) { s.Backlog.InTransit = true }, true},
		"the last comes back": {func(s *conditions.Shard) { s.Report.AllHealthy, s.Report.Starting = false, true }, true},
		"it stays away":       {func(s *conditions.Shard) { s.Report.AllHealthy, s.Backlog.Due = false, []string{"etcd-0"} }, false},
		"a budget refuses":    {func(s *conditions.Shard) { s.Backlog.Due, s.Delay.Reason = []string{"etcd-0"}, "no" }, false},
	} {
		next := record.Workload{Name: "etcd", TemplateHash: "new"}
		s := conditions.Shard{Workload: next, Report: observed.Shard{Available: true, AllHealthy: true}}
		c.change(&s)
		NewWithT(t).Expect(rollsOut(s, []record.Workload{next})).To(Equal(c.holds), name)
	}
}
