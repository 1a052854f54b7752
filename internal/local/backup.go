package local

import (
	"context"

	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/record"
)

// Backup takes a backup in this process, and returns its URL.
func (p *Plane) Backup(ctx context.Context, asked v1alpha1.BackupSettings, step func(string)) (url string, err error) {
	settings, err := backup.Complete(asked, p.layout.Spec.Backups.BackupSettings)
	if err != nil {
		return "", err
	}
	outcome, err := layout.BackupHost{Dir: p.layout.Dir}.Take(ctx, record.BackupRun{Settings: settings}, step)
	return ptr.Deref(outcome, v1alpha1.BackupOutcome{}).URL, err
}
