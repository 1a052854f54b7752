package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/component"
)

var (
	controllers = []string{kubebin.ControllerManager, kubebin.Scheduler}
	servers     = []string{kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler}
)

// apply saves the record and then has the runtime run it, in that order: no instance may rest on something
// that the record does not yet say.
func (p *Pass) apply(ctx context.Context) error {
	serversWere := p.Record.Workload(kubebin.APIServer).Stamp()
	if err := p.updateRecord(ctx); err != nil {
		return err
	}
	workloads, err := p.Applier.Build(ctx, p.plane, p.keys)
	if err == nil && p.dropRouter(serversWere, workloads) {
		workloads, err = p.Applier.Build(ctx, p.plane, p.keys)
	}
	if err != nil {
		return err
	}
	holds := p.holds(workloads)
	p.Record.Owner.Generation = p.HCP.Generation
	for _, w := range workloads {
		p.Record.SetWorkload(w)
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	applied, ensureErr := p.Applier.Ensure(ctx, holds)
	p.noteApplied(applied)
	p.keepMoving(applied.MoveTrouble)
	p.NoteRestore(ctx)
	p.noteBackups(ctx)

	// These go by what runs, so an object that is refused need not hold up a renewal. Each only saves
	// its step, and the next pass acts on it.
	p.advanceUpgrade()
	if err := errors.Join(p.advanceRotations(ctx, applied), p.advanceKeyring(ctx, applied)); err != nil {
		return errors.Join(ensureErr, err)
	}
	if ensureErr == nil && p.Facts.Complete() {
		p.Record.Completed = true
	}
	return errors.Join(ensureErr, p.save(ctx))
}

// updateRecord has it follow what has been observed, and the spec.
func (p *Pass) updateRecord(ctx context.Context) error {
	if !p.Record.Hibernated {
		for _, s := range p.Facts.Shards {
			if !foundersChange(s.Record, s.Backlog) {
				p.notices = append(p.notices, learnIncarnation(p.Record.Shard(s.Record.Name), s.Report, p.Now)...)
			}
			p.resize(s.Record.Name, s.Report)
		}
	}
	restore.Conclude(p.Record)
	if err := p.followBackups(ctx); err != nil {
		return err
	}
	if err := p.followHibernation(ctx); err != nil {
		return err
	}
	p.Record.Remember(p.plane.DesiredSpec)
	p.Record.FollowIssuer(p.plane.DesiredSpec)
	p.plane.Reshape()
	p.takeRestarts()
	return nil
}

func (p *Pass) save(ctx context.Context) error {
	if err := p.Applier.Save(ctx); err != nil {
		return err
	}
	for _, n := range p.notices {
		p.runtime.Event(n.Kind, n.Reason, n.Message)
	}
	p.notices = nil
	return nil
}

func (p *Pass) noteApplied(applied observed.Applied) {
	p.Facts.Components, p.Facts.Quiesced = applied.Components, p.plane.Quiesced()
	for i := range p.Facts.Shards {
		s := &p.Facts.Shards[i]
		p.noteRecord(s, s.Record.Name)
		s.Objects = p.component(s.Workload.Name).Message
	}
}

func (p *Pass) component(name string) component.Status {
	for _, c := range p.Facts.Components {
		if c.Name == name {
			return c
		}
	}
	return component.Status{}
}

// takeRestarts notes each new request in the record, from where it gets into a template.
func (p *Pass) takeRestarts() {
	names := slices.Clone(servers)
	for _, s := range p.plane.ManagedShards() {
		names = append(names, s.Names().Workload)
	}
	for _, w := range p.Record.Workloads {
		names = append(names, w.Name)
	}
	for _, name := range names {
		if request := record.Request(p.HCP.Annotations[v1alpha1.RestartRequestPrefix+name]); request != "" {
			w := p.Record.Workload(name)
			w.Restart = request
			p.Record.SetWorkload(w)
		}
	}
}
