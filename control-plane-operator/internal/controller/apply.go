package controller

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/internal/restore"
	"github.com/shardplane/shardplane/support/component"
)

// apply saves the record and then makes the objects, in that order: no pod may rest on something
// that the record does not yet say.
func (p *pass) apply(ctx context.Context) error {
	in := components.Input{
		Scheme:      p.env.Client.Scheme(),
		Plane:       p.plane,
		Fleet:       p.fleet,
		Credentials: p.credentials,
		Quorate:     sets.New[string](),
	}
	for _, s := range p.facts.Shards {
		p.notices = append(p.notices, learn(p.record.Record, s.Record.Name, s.Report, p.now)...)
		p.reshape(s.Record.Name, s.Report)
		if s.Report.Available {
			in.Quorate.Insert(s.Record.Name)
		}
	}
	restore.Conclude(p.record.Record)
	if err := p.followBackups(ctx); err != nil {
		return err
	}
	p.record.Remember(p.plane.Wanted)
	p.plane.Reshape()
	p.takeRestarts()
	var err error
	if in.Earlier, err = p.earlierTemplates(ctx); err != nil {
		return err
	}
	plan, workloads, err := components.Build(in)
	if err != nil {
		return err
	}
	plan = p.holdForMove(membersFirst(plan, p.facts, workloads))
	p.record.Owner.Generation = p.hcp.Generation
	for _, w := range workloads {
		p.record.SetWorkload(w)
	}
	if err := p.store.SaveRecord(ctx, p.record); err != nil {
		return err
	}
	for _, n := range p.notices {
		p.event(n.kind, n.reason, n.message)
	}
	for i := range p.facts.Shards {
		p.noteRecord(&p.facts.Shards[i], p.facts.Shards[i].Record.Name)
	}

	report, err := p.engine.Apply(ctx, p.hcp, plan)
	for _, change := range report.Changes {
		ctrl.LoggerFrom(ctx).Info(change.String())
	}
	p.facts.Components, p.facts.Quiesced = report.Components, p.plane.Quiesced()
	p.keepMoving()
	p.noteRestore(ctx)
	p.noteBackups(ctx)
	for i := range p.facts.Shards {
		s := &p.facts.Shards[i]
		if j := slices.IndexFunc(report.Components, func(c component.Status) bool { return c.Name == s.Workload.Name }); j >= 0 {
			s.Objects = report.Components[j].Message
		}
	}
	if err != nil {
		return err
	}
	if err := p.advanceRotations(ctx, plan); err != nil {
		return err
	}
	p.record.Completed = p.record.Completed || p.facts.Complete()
	return p.store.SaveRecord(ctx, p.record)
}
