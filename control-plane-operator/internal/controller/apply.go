package controller

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/support/component"
)

// apply saves the record and then makes the objects, in that order: no pod may rest on something
// that the record does not yet say.
func (p *pass) apply(ctx context.Context) error {
	in, err := p.input(ctx, p.plane)
	if err != nil {
		return err
	}
	in.Credentials, in.Quorate = p.credentials, sets.New[string]()
	for _, s := range p.facts.Shards {
		if p.record.Hibernated {
			break
		}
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
	if err := p.followHibernation(ctx); err != nil {
		return err
	}
	p.record.Remember(p.plane.DesiredSpec)
	p.record.FollowIssuer(p.plane.DesiredSpec)
	p.plane.Reshape()
	p.takeRestarts()
	if err := p.chooseZoning(ctx); err != nil {
		return err
	}
	if in.Earlier, err = p.earlierTemplates(ctx); err != nil {
		return err
	}
	plan, workloads, err := p.build(ctx, in)
	if err != nil {
		return err
	}
	plan = p.holdForMove(membersFirst(p.apiServersFirst(plan), p.facts, workloads))
	plan = p.holdControllers(plan)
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

	report, applyErr := p.engine.Apply(ctx, p.hcp, plan)
	for _, change := range report.Changes {
		ctrl.LoggerFrom(ctx).Info(change.String())
	}
	p.facts.Components, p.facts.Quiesced = report.Components, p.plane.Quiesced()
	p.noteRoutes()
	p.keepMoving()
	p.noteRestore(ctx)
	p.noteBackups(ctx)
	for i := range p.facts.Shards {
		s := &p.facts.Shards[i]
		if j := slices.IndexFunc(report.Components, func(c component.Status) bool { return c.Name == s.Workload.Name }); j >= 0 {
			s.Objects = report.Components[j].Message
		}
	}
	// These go by what pods run, so an object that the cluster refuses need not hold up a renewal.
	if err := p.advance(ctx, plan); err != nil {
		return errors.Join(applyErr, err)
	}
	p.record.Completed = p.record.Completed || applyErr == nil && p.facts.Complete()
	if applyErr == nil {
		p.endTurn()
	}
	return errors.Join(applyErr, p.store.SaveRecord(ctx, p.record))
}

func (p *pass) advance(ctx context.Context, plan *component.Plan) error {
	pods, err := p.pods(ctx, p.env.Client)
	if err != nil {
		return err
	}
	p.advanceUpgrade(pods)
	return errors.Join(p.advanceRotations(ctx, plan, pods), p.advanceKeyring(ctx, plan, pods))
}

// pods lists all of the plane's.
func (p *pass) pods(ctx context.Context, from client.Reader) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := from.List(ctx, &list, client.InNamespace(p.hcp.Namespace), client.MatchingLabels{components.PlaneLabel: p.hcp.Name})
	return list.Items, err
}
