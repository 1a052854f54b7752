package runbook_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

func TestEachLinkLeadsToASection(t *testing.T) {
	g := NewWithT(t)
	page, err := os.ReadFile("../../../docs/runbooks.md")
	g.Expect(err).NotTo(HaveOccurred())
	for _, reason := range []heal.Reason{
		heal.ReplacingMember, heal.MemberStranded, heal.Rebuilding, heal.ReclaimingSpace, heal.QuotaAlmostFull,
		heal.QuorumLost, heal.DataLost, heal.DataCorrupt, heal.DiskFull, heal.QuotaExceeded,
		v1alpha1.ReasonRestoreFailed, v1alpha1.ConditionBackupOverdue, v1alpha1.ConditionAddOnsFailing, v1alpha1.ReasonMembersShareNode,
		v1alpha1.ReasonMoveBlocked, v1alpha1.ReasonRecordLost, v1alpha1.ReasonKeyMaterialLost, credentials.ReasonLost, credentials.ReasonExpired, credentials.ReasonUnusable,
	} {
		_, anchor, _ := strings.Cut(runbook.Link(string(reason), "message"), "/docs/runbooks.md#")
		g.Expect(strings.ToLower(string(page))).To(ContainSubstring("\n## %s\n", strings.TrimSuffix(anchor, ")")))
	}
}
