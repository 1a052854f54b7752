package controller

import (
	"context"

	"github.com/shardplane/shardplane/internal/reconcile/conditions"
)

// awaitSource is the pass over a new plane whose restore has yet to be read. Nothing else is made for
// it meanwhile, so its spec may still change freely.
func (p *pass) awaitSource(ctx context.Context) error {
	if p.record.Owner.Generation != p.HCP.Generation && p.Facts.PausedUntil == "" {
		anew := p.newRecord()
		if anew == nil {
			return nil
		}
		anew.ID, anew.Home, anew.Owner.Generation = p.record.ID, p.record.Home, p.HCP.Generation
		*p.record.Record = *anew
		if err := p.store.SaveRecord(ctx, p.record); err != nil || !p.record.AwaitingRestore() {
			return err
		}
	}
	resolved, errs := p.applier.Resolve()
	if len(errs) > 0 {
		p.Refuse(conditions.ReasonInvalidSpec, "%v", errs.ToAggregate())
	}
	if len(errs) > 0 || p.Facts.PausedUntil != "" {
		return nil
	}
	if err := p.TakeSource(ctx); err != nil || !p.record.AwaitingRestore() {
		return err
	}
	err := p.applier.EnsureOnlyRestore(ctx, resolved)
	p.NoteRestore(ctx)
	return err
}
