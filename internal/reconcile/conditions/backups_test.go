package conditions

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/component"
)

// unusual lists the conditions whose reason a healthy plane does not have.
func unusual(f Facts) (found []string) {
	hcp := &v1alpha1.HostedControlPlane{}
	usual := Status(hcp, healthy()).Conditions
	for _, c := range Status(hcp, f).Conditions {
		if same := meta.FindStatusCondition(usual, c.Type); !slices.Contains(summaryTypes, c.Type) && (same == nil || same.Reason != c.Reason) {
			found = append(found, c.Type+"="+string(c.Status)+"/"+c.Reason)
		}
	}
	return found
}

func TestConditionsOfRestoresAndQuiescence(t *testing.T) {
	restore := func(request string, phase v1alpha1.RequestPhase) Restore {
		return Restore{Status: v1alpha1.RestoreStatus{Request: request, Phase: phase, Message: "why"}, First: request == ""}
	}
	unborn := func(phase v1alpha1.RequestPhase) func(*Facts) {
		return func(f *Facts) { *f = Facts{Restore: restore("", phase), Components: []component.Status{}} }
	}
	for name, c := range map[string]struct {
		change func(*Facts)
		want   []string
	}{
		"a new plane's source is read": {unborn(v1alpha1.RequestRunning),
			[]string{"Available=False/Restoring", "Progressing=True/Restoring", "EtcdAvailable=False/NotStarted", "EtcdSnapshotRestored=False/Restoring"}},
		"a new plane's source is bad": {unborn(v1alpha1.RequestFailed),
			[]string{"Available=False/RestoreFailed", "Degraded=True/RestoreFailed", "EtcdAvailable=False/NotStarted", "EtcdSnapshotRestored=False/RestoreFailed"}},
		"a new plane has its data": {func(f *Facts) { f.Restore = restore("", v1alpha1.RequestSucceeded) }, []string{"EtcdSnapshotRestored=True/AsExpected"}},
		"in place, it serves on":   {func(f *Facts) { f.Restore = restore("1", v1alpha1.RequestRunning) }, []string{"Progressing=True/Restoring"}},
		"in place, it failed":      {func(f *Facts) { f.Restore = restore("1", v1alpha1.RequestFailed) }, nil},
		// The last backup waits for the reason Quiesced.
		"an apiserver is still ending": {func(f *Facts) { f.Quiesced, f.API = true, API{Left: 1} }, []string{"Available=False/Quiescing", "Progressing=True/Quiescing"}},
		"quiesced":                     {func(f *Facts) { f.Quiesced, f.API = true, API{} }, []string{"Available=False/Quiesced"}},
		"created quiesced":             {func(f *Facts) { f.Quiesced, f.API, f.Record.Completed = true, API{}, false }, []string{"Available=False/Quiesced"}},
		"quiesced with a member down": {func(f *Facts) { f.Quiesced, f.API, f.Shards[1].Report = true, API{}, observed.Shard{Available: true} },
			[]string{"Available=False/Quiesced", "Degraded=True/MemberUnhealthy", "SurvivesNodeLoss=False/MemberMissing"}},
	} {
		t.Run(name, func(t *testing.T) {
			facts := healthy()
			facts.Record.Completed = true
			c.change(&facts)
			NewWithT(t).Expect(unusual(facts)).To(Equal(c.want))
		})
	}
}

func TestBackupOverdueLastsAsLongAsTheSchedule(t *testing.T) {
	g, hcp, facts := NewWithT(t), &v1alpha1.HostedControlPlane{}, healthy()
	overdue := func() *metav1.Condition {
		hcp.Status = Status(hcp, facts)
		return meta.FindStatusCondition(hcp.Status.Conditions, v1alpha1.ConditionBackupOverdue)
	}
	facts.Backups = Backups{
		Status:  v1alpha1.BackupsStatus{DueTime: new(metav1.Now())},
		Overdue: &metav1.Condition{Type: v1alpha1.ConditionBackupOverdue, Status: metav1.ConditionTrue, Reason: "BackupOverdue"},
	}
	g.Expect(unusual(facts)).To(ConsistOf("BackupOverdue=True/BackupOverdue"))
	g.Expect(Alarming(*overdue())).To(BeTrue())

	facts.Backups.Overdue = nil
	g.Expect(overdue()).To(HaveField("Status", metav1.ConditionTrue), "a pass that could not read the record knows no better")
	facts.Backups = Backups{}
	g.Expect(overdue()).To(BeNil())
}
