package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"filippo.io/age"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/status"
)

// Restore replaces the plane's data, and returns once that serves. It starts a stopped plane, which may
// be one that cannot start on the data that it has.
func (p *Plane) Restore(ctx context.Context, source v1alpha1.Restore, identities []age.Identity, progress Progress) (summary string, err error) {
	dir := p.layout.Dir
	unlock, err := dir.Lock(ctx, func() { progress.Step(waitingForLock) })
	if err != nil {
		return "", err
	}
	defer unlock()
	if p.layout, err = dir.Load(); err != nil {
		return "", err
	}
	if err := cmp.Or(dir.CheckSupervisor(), restore.Obstacle(p.layout.Plane)); err != nil {
		return "", err
	}
	release, err := layout.FindRelease(ctx, versionToRun(p.layout.Plane), progress)
	if err != nil {
		return "", err
	}
	rec := p.layout.Record.Copy()
	source.SecretName = cmp.Or(source.SecretName, p.layout.Spec.Backups.SecretName)
	rec.Restore = record.NewRestoreInPlace(rand.Text(), source, p.layout.DesiredSpec, time.Now())
	report, err := stage(ctx, dir, restore.Job{Record: rec, Spec: p.layout.DesiredSpec, Identities: identities, Keys: dir.PKI(), Step: progress.Step})
	if err != nil {
		return "", fmt.Errorf("%w\n  The plane is as it was", err)
	}
	rec.Restore.Origin = report.Origin
	l := launch{dir: dir, progress: progress, request: layout.Request{ID: rand.Text(), Release: release, Restore: rec.Restore, Keys: report.Keys}}
	if summary, err = p.handOver(ctx, &l); err != nil && ctx.Err() != nil {
		return "", fmt.Errorf("%w; the restore goes on, and %s says how far it has come", err, dir.Target().Command("status"))
	} else if err != nil {
		err = l.abandon(ctx, err)
	}
	return summary, err
}

// handOver has the supervisor carry out a restore whose seeds are ready.
func (p *Plane) handOver(ctx context.Context, l *launch) (summary string, err error) {
	if err := l.dir.SaveRequest(l.request); err != nil {
		return "", err
	}
	if l.dir.Slot(layout.Supervisor).Thaw(); !p.running() {
		if err := l.startSupervisor(ctx); err != nil {
			return "", err
		}
	}
	if err := l.poll(ctx, func(report layout.Report) (bool, error) {
		now := report.Status.Restore
		switch {
		case now.Request != l.request.Restore.Request:
			return false, nil
		case now.Phase == v1alpha1.RequestRunning:
			l.progress.Step(status.RestoreStep(now))
			return false, nil
		case now.Phase == v1alpha1.RequestFailed:
			return true, errors.New(now.Message)
		}
		summary = now.Message
		return true, nil
	}); err != nil {
		return "", err
	}
	return summary, l.await(ctx)
}

// stage leaves a restore's seeds in the directory, or nothing. No other restore may be under way.
func stage(ctx context.Context, dir layout.Dir, job restore.Job) (report restore.Report, err error) {
	job.Dir = dir.Seeds(job.Record.Restore.ID)
	if err := cmp.Or(job.Unlock(ctx, dir.Keys(), false), os.RemoveAll(dir.Seeds("")), os.MkdirAll(job.Dir, 0o700)); err != nil {
		return report, err
	}
	if report, err = job.Stage(ctx); err != nil {
		err = errors.Join(cmp.Or(context.Cause(ctx), err), os.RemoveAll(dir.Seeds("")))
	}
	return report, err
}
