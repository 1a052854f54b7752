package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

const (
	// backupStartLimit is how long a backup may take to start, and backupLimit how long it may take in all.
	backupStartLimit = 10 * time.Minute
	backupLimit      = 6 * time.Hour
)

func (p *Pass) backupPlan() backup.Plan {
	return backup.Plan{
		Plane:   &plane.Plane{Name: p.HCP.Name, Namespace: p.HCP.Namespace, Spec: &p.HCP.Spec, Record: p.Record},
		Request: p.HCP.Annotations[v1alpha1.BackupRequestAnnotation],
		Now:     p.Now,
	}
}

// followBackups ends the record's backup if that has ended, or else begins one that is due. The next
// does not begin in the pass that ends one, so that status shows each answer.
func (p *Pass) followBackups(ctx context.Context) (err error) {
	plan, b, key := p.backupPlan(), &p.Record.Backups, jobs.Key{Namespace: p.HCP.Namespace}
	plan.Follow()
	if b.Running != nil {
		err = p.awaitBackup(ctx, b.Running)
	} else if plan.Ready() {
		var admitted bool
		if admitted, err = p.Backups.TryAcquire(ctx, key, p.Now); admitted {
			plan.Begin(p.backupObjection)
		}
	}
	if b.Running == nil {
		p.Backups.Release(key)
	}
	if plan.Due() || b.Running != nil {
		p.Again(Recheck)
	}
	return err
}

func (p *Pass) backupObjection(to location.Location) error {
	if !p.plane.Managed() {
		return backup.ErrUnmanaged
	}
	return p.Applier.Reachable(to)
}

func (p *Pass) awaitBackup(ctx context.Context, run *record.BackupRun) error {
	seen, err := p.Applier.Backup(ctx, run)
	if err != nil {
		return err
	}
	switch failure := backupFailure(seen, p.Now.Sub(run.Since)); {
	case failure != nil:
		backup.End(&p.Record.Backups, nil, failure, p.Now)
		p.Tell(Notice{corev1.EventTypeWarning, "BackupFailed", failure.Error()})
	case seen.Outcome != nil:
		backup.End(&p.Record.Backups, seen.Outcome, nil, p.Now)
		notice := Notice{corev1.EventTypeNormal, "BackupSucceeded", seen.Outcome.URL}
		if seen.Outcome.Message != "" {
			notice = Notice{corev1.EventTypeWarning, "BackupsNotPruned", seen.Outcome.URL + " is complete, but " + seen.Outcome.Message}
		}
		p.Tell(notice)
	case !seen.Started && outdated(run, p.HCP.Spec.Backups):
		p.Record.Backups.Running = nil // it is still due, if there is a schedule
	}
	return nil
}

// backupFailure says why a backup of some age has failed, if it has. It is pure.
func backupFailure(seen observed.Backup, age time.Duration) error {
	switch {
	case seen.Outcome != nil || seen.Failure != nil:
		return seen.Failure
	case !seen.Started && age > backupStartLimit:
		return fmt.Errorf("it did not start within %s: %s", backupStartLimit, cmp.Or(seen.Trouble, "see the namespace's Events"))
	case age > backupLimit:
		return fmt.Errorf("it took more than %s", backupLimit)
	}
	return nil
}

// outdated reports whether the spec no longer wants a scheduled backup as it was ordered. One that waits
// for a mistyped claim would otherwise hold up the correction until backupStartLimit.
func outdated(run *record.BackupRun, spec v1alpha1.Backups) bool {
	return run.Keep > 0 && (spec.Schedule == "" || !equality.Semantic.DeepEqual(run.Settings, spec.BackupSettings))
}

// noteBackups puts the backups into the facts. It needs only the record.
func (p *Pass) noteBackups(ctx context.Context) {
	plan := p.backupPlan()
	p.Facts.Backups = conditions.Backups{Status: plan.Status(), Overdue: plan.Overdue()}
	p.noteRecording()
	if run := p.Record.Backups.Running; run != nil {
		if seen, err := p.Applier.Backup(ctx, run); err == nil && seen.Trouble != "" {
			p.Facts.Backups.Status.Message += "; " + seen.Trouble
		}
	}
	if wake := plan.Wake(); !wake.IsZero() {
		p.Again(wake.Sub(p.Now))
	}
}
