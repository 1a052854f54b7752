package reconcile

import (
	"cmp"
	"context"
	"errors"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
)

// followRestore brings the record of a plane that has keys up to date with the request and the source.
// It comes before the credentials, which the generations of a restore in place need.
func (p *Pass) followRestore(ctx context.Context, resolved *plane.Plane) error {
	p.Applier.ConsiderRestore(resolved, func(from location.Location) error {
		if p.gated() {
			return errors.New(gateIsOff)
		}
		return p.Applier.Reachable(from)
	})
	return p.TakeSource(ctx)
}

// declineRestore is followRestore for a pass that applies nothing.
func (p *Pass) declineRestore(ctx context.Context) error {
	stage, confirmation := p.Record.Stage(), p.Record.Confirmation()
	if why := p.halted(); why != "" {
		restore.Decline(p.Record, p.HCP.Annotations[v1alpha1.RestoreRequestAnnotation], why)
	}
	if p.Record.Stage() == stage && p.Record.Confirmation() == confirmation {
		return nil
	}
	return p.save(ctx)
}

// TakeSource acts on what has been found in the source of the record's restore, if anything.
func (p *Pass) TakeSource(ctx context.Context) error {
	r, spec := p.Record.Restore, &p.HCP.Spec
	report, err := p.Applier.RestoreSource(ctx, r)
	if err != nil || r == nil {
		return err
	}
	p.restoreFailure = report.Failure
	isNew := report.Origin != nil && r.Origin == nil
	if isNew {
		if errs := p.Record.Misfits(report.Origin, spec); len(errs) > 0 {
			p.restoreFailure = errs.ToAggregate().Error()
		}
	}
	switch {
	case p.restoreFailure != "" && r.InPlace():
		restore.Withdraw(p.Record, p.restoreFailure)
		return p.save(ctx)
	case p.restoreFailure != "" || !isNew:
		return nil
	case r.InPlace():
		err = encryption.AdmitBackup(ctx, p.runtime.Secrets(), p.Record, report.Keys)
	default:
		err = credentials.Install(ctx, p.runtime.Secrets(), report.Keys, spec)
	}
	if err != nil {
		return err
	}
	p.Record.TakeOrigin(report.Origin, spec, p.Now)
	return p.save(ctx) // keys are made only for what the stored record has
}

// NoteRestore puts the restore into the facts.
func (p *Pass) NoteRestore(ctx context.Context) {
	r, detail := p.Record.Restore, p.restoreFailure
	if r != nil {
		detail = cmp.Or(detail, p.Applier.RestoreTrouble(ctx, r))
		if p.Record.Move != nil {
			detail = cmp.Or(detail, p.moveReport().Waiting)
		}
	}
	status := restore.Status(p.Record, detail)
	if p.restoreFailure != "" && r != nil && !r.InPlace() {
		status.Phase, status.Message = v1alpha1.RequestFailed, p.restoreFailure
	}
	p.Facts.Restore = conditions.Restore{Status: status, First: p.Record.Restores.First != "" || p.Record.AwaitingRestore()}
}
