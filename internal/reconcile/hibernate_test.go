package reconcile

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestAShardThatIsLeavingMemoryKeepsThePlaneAwake(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*conditions.Shard)
		awake  bool
	}{
		"at rest":                            {func(*conditions.Shard) {}, false},
		"a member has yet to get its volume": {func(s *conditions.Shard) { s.Backlog.Misplaced = true }, true},
		"this pass has switched the record": {func(s *conditions.Shard) {
			s.Record.Storage.Type = v1alpha1.EmptyDir
			s.Report.Subject.Shape = s.Record.Shape()
		}, true},
	} {
		resolved := testshard.Plane(t, "{}")
		p := Pass{HCP: &v1alpha1.HostedControlPlane{}, Record: resolved.Record, plane: resolved}
		built := &p.Record.Shards[0]
		built.Phase = record.Formed
		s := conditions.Shard{Record: *built, Report: observed.Shard{Subject: p.subject(*built), Stamp: record.Workload{}.Stamp()}}
		c.change(&s)
		p.Facts.Shards = []conditions.Shard{s}
		NewWithT(t).Expect(p.keepsAwake(observed.Programs{}) != "").To(Equal(c.awake), name)
	}
}
