package reconcile

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

func TestABackupHasOnlySoLong(t *testing.T) {
	g := NewWithT(t)
	g.Expect(backupFailure(observed.Backup{}, backupStartLimit)).To(Succeed())
	g.Expect(backupFailure(observed.Backup{Started: true}, backupLimit)).To(Succeed())
	g.Expect(backupFailure(observed.Backup{Outcome: &v1alpha1.BackupOutcome{}}, 2*backupLimit)).To(Succeed(), "a success may be seen late")
	g.Expect(backupFailure(observed.Backup{Trouble: "no claim"}, backupStartLimit+1)).To(MatchError("it did not start within 10m0s: no claim"))
	g.Expect(backupFailure(observed.Backup{}, backupStartLimit+1)).To(MatchError(ContainSubstring("see the namespace's Events")))
	g.Expect(backupFailure(observed.Backup{Started: true}, backupLimit+1)).To(MatchError(ContainSubstring("took more than 6h")))
}

// standingBackup is an Applier whose backup stands as it says.
type standingBackup struct {
	Applier
	started bool
}

func (b standingBackup) Backup(context.Context, *record.BackupRun) (observed.Backup, error) {
	return observed.Backup{Started: b.started}, nil
}

func TestOnlyAScheduledBackupThatHasNotStartedFollowsTheSpec(t *testing.T) {
	g := NewWithT(t)
	was := v1alpha1.Backups{Schedule: "@daily", BackupSettings: v1alpha1.BackupSettings{To: "pvc://mistyped"}}
	corrected, unscheduled := was, was
	corrected.To, unscheduled.Schedule = "pvc://backups", ""
	scheduled, requested := &record.BackupRun{Settings: was.BackupSettings, Keep: 1}, &record.BackupRun{Settings: was.BackupSettings}
	dropped := func(run *record.BackupRun, started bool, spec v1alpha1.Backups) bool {
		p := Pass{HCP: &v1alpha1.HostedControlPlane{}, Record: &record.Record{}, Applier: standingBackup{started: started}}
		p.HCP.Spec.Backups, p.Record.Backups.Running = spec, run
		g.Expect(p.awaitBackup(t.Context(), run)).To(Succeed())
		return p.Record.Backups.Running == nil
	}

	g.Expect(dropped(scheduled, false, corrected)).To(BeTrue())
	g.Expect(dropped(scheduled, false, unscheduled)).To(BeTrue())
	g.Expect(dropped(scheduled, false, was)).To(BeFalse())
	g.Expect(dropped(scheduled, true, corrected)).To(BeFalse())
	g.Expect(dropped(requested, false, corrected)).To(BeFalse())
}
