package local

import (
	"context"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Backup takes a backup in this process.
func (p *Plane) Backup(ctx context.Context, asked v1alpha1.BackupSettings, step func(string)) (*v1alpha1.BackupOutcome, error) {
	settings, err := backup.Complete(asked, p.layout.Spec.Backups.BackupSettings)
	if err != nil {
		return nil, err
	}
	return layout.BackupHost{Dir: p.layout.Dir}.Take(ctx, record.BackupRun{Settings: settings}, step)
}
