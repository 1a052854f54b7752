package supervisor

import (
	"context"
	"time"

	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// takeBackups follows the plane's schedule, until ctx ends. One that is cut short is taken again at the next start.
func (s *supervisor) takeBackups(ctx context.Context) {
	for s.pause(ctx, time.Second) {
		var err error
		if want := s.want(); want.Record.Backups.Running != nil {
			err = s.takeBackup(ctx, *want.Record.Backups.Running)
		} else if backupsOf(want.Plane).Ready() {
			err = s.amend(ctx, func(p *layout.Plane) error {
				if plan := backupsOf(p); plan.Ready() {
					plan.Begin(func(location.Location) error { return nil }) // the store says if it cannot be reached
				}
				return nil
			})
		}
		if err != nil && ctx.Err() == nil {
			s.log.Warn("cannot keep the record of backups", "error", err)
			sleep(ctx, choreInterval)
		}
	}
}

func backupsOf(p *layout.Plane) backup.Plan { return backup.Plan{Plane: p.Plane, Now: time.Now()} }

func (s *supervisor) takeBackup(ctx context.Context, run record.BackupRun) error {
	outcome, failure := layout.BackupHost{Dir: s.dir}.Take(ctx, run, func(string) {})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case failure != nil:
		s.log.Warn("a backup failed and will be tried again", "error", failure)
	default:
		s.log.Info("backed up", "url", outcome.URL, "problem", outcome.Message)
	}
	return s.amend(ctx, func(p *layout.Plane) error {
		if p.Record.Backups.Running != nil {
			backup.End(&p.Record.Backups, outcome, failure, time.Now())
		}
		return nil
	})
}
