package supervisor

import (
	"context"
	"log/slog"
	"os/exec"

	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/backup/recorder"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
)

// recorderRole runs continuous backup.
type recorderRole struct{}

func (recorderRole) wanted(want *desired) bool { return recorder.Wanted(want.Spec, want.Record) }

func (recorderRole) prepare(_ context.Context, want *desired) (*exec.Cmd, error) {
	return proc.Self(RecorderCommand, string(want.Dir))
}

func (recorderRole) settle(context.Context, *desired) error { return nil }

// Recorder reads its file.
func (s *supervisor) Recorder(context.Context) (recorder.Status, error) {
	return s.dir.RecorderStatus()
}

// RunRecorder stores the changes of the plane in dir, until ctx ends.
func RunRecorder(ctx context.Context, dir layout.Dir, log *slog.Logger) error {
	hcp, err := dir.Spec()
	if err != nil {
		return err
	}
	settings := hcp.Spec.Backups
	recorder.Job{
		Host: layout.BackupHost{Dir: dir}, Settings: settings, Dir: dir.Spool(), Log: log,
		Access: func(ctx context.Context) (objstore.Access, error) {
			return backup.Access(ctx, dir.Keys(), settings.SecretName, false)
		},
		Report: func(status recorder.Status) {
			if err := dir.SaveRecorderStatus(status); err != nil {
				log.Warn("cannot save the recorder's status", "cause", err)
			}
		},
	}.Run(ctx)
	return nil
}
