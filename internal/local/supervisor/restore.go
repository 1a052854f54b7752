package supervisor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// takeRestore begins the restore in place that a request brings, if it brings one.
func takeRestore(ctx context.Context, p *layout.Plane, request layout.Request) error {
	rec, r := p.Record, request.Restore
	if !r.InPlace() || rec.Restore != nil || rec.Restores.Last.Request == r.Request {
		return nil
	}
	obstacle := restore.Obstacle(p.Plane)
	if rec.Restore = new(*r); obstacle != nil {
		rec.EndRestore(v1alpha1.RequestFailed, obstacle.Error())
		return os.RemoveAll(p.Dir.Seeds(r.ID))
	}
	if err := encryption.AdmitBackup(ctx, p.Dir.Keys(), rec, request.Keys); err != nil {
		return err
	}
	rec.TakeOrigin(r.Origin, p.DesiredSpec, time.Now())
	if err := p.AssignMovePorts(); err != nil {
		return err
	}
	return p.Dir.SaveRecord(rec) // keys are made only for what the record on disk has
}

// dropRestore is for a cold start, after which the seeds of an earlier request may be damaged.
func dropRestore(rec *record.Record, request layout.Request) (changed bool, _ error) {
	switch r := rec.Restore; {
	case r == nil || request.Restore != nil && request.Restore.ID == r.ID:
		return false, nil
	case !r.InPlace():
		return false, errors.New("the plane's restore was cut short; `shardplane local up` begins it again")
	}
	restore.Withdraw(rec, "the plane was stopped")
	return true, nil
}

// checkRestore withdraws a restore in place whose members cannot start, which no wait would cure.
func (s *supervisor) checkRestore(ctx context.Context, want *desired) error {
	if m := want.Record.Move; !m.In(v1alpha1.MovePreparing) || !m.Restore || want.Record.Restore.Withdrawn != "" {
		return nil
	}
	var failure string
	s.update(func() {
		for _, k := range slices.DeleteFunc(s.managersOf(want.other), func(k *shardManager) bool { return k == nil }) {
			for _, u := range k.units {
				failure = cmp.Or(failure, u.failure)
			}
		}
	})
	if failure == "" {
		return nil
	}
	return moveHost{s, want}.Update(ctx, func(rec *record.Record) { restore.Withdraw(rec, failure) })
}
