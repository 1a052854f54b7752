package supervisor

import (
	"context"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// backupRun is the backup that the record has ordered. One that is cut short is taken again at the next start.
type backupRun struct {
	id     string
	cancel context.CancelFunc
	observed.Backup
}

// keepBackingUp takes the record's backup, and no other. The caller holds mu.
func (s *supervisor) keepBackingUp(ctx context.Context, order *record.BackupRun) {
	if s.backup != nil && (order == nil || order.ID != s.backup.id) {
		s.backup.cancel()
		s.backup = nil
	}
	if order == nil || s.backup != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	run := &backupRun{id: order.ID, cancel: cancel, Backup: observed.Backup{Started: true}}
	s.backup = run
	s.helpers.Go(func() {
		outcome, failure := layout.BackupHost{Dir: s.dir}.Take(ctx, *order, func(string) {})
		if ctx.Err() == nil {
			s.locked(func() { run.Outcome, run.Failure = outcome, failure })
			s.wake()
		}
	})
}

func (p *pass) Backup(_ context.Context, order *record.BackupRun) (observed.Backup, error) {
	p.s.mu.Lock()
	defer p.s.mu.Unlock()
	if run := p.s.backup; run != nil && run.id == order.ID {
		return run.Backup, nil
	}
	return observed.Backup{}, nil
}
