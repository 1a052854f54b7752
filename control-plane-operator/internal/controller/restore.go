package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/backuppods"
	"github.com/shardplane/shardplane/control-plane-operator/internal/conditions"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/seeds"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubebackup"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful"
)

// awaitSource is the pass over a new plane whose restore has yet to be read. Nothing else is made for
// it meanwhile, so its spec may still change freely.
func (p *pass) awaitSource(ctx context.Context) error {
	if p.record.Owner.Generation != p.hcp.Generation && p.facts.PausedUntil == "" {
		anew := p.newRecord()
		if anew == nil {
			return nil
		}
		anew.ID, anew.Home, anew.Owner.Generation = p.record.ID, p.record.Home, p.hcp.Generation
		*p.record.Record = *anew
		if err := p.store.SaveRecord(ctx, p.record); err != nil || !p.record.AwaitingRestore() {
			return err
		}
	}
	resolved, errs := components.Resolve(p.hcp, p.record.Record)
	if len(errs) > 0 {
		p.refuse(conditions.ReasonInvalidSpec, "%v", errs.ToAggregate())
	}
	if len(errs) > 0 || p.facts.PausedUntil != "" {
		return nil
	}
	if err := p.takeReport(ctx, &p.hcp.Spec); err != nil || !p.record.AwaitingRestore() {
		return err
	}
	in, err := p.input(ctx, resolved)
	if err != nil {
		return err
	}
	in.OnlyRestore = true
	plan, _, err := components.Build(in)
	if err != nil {
		return err
	}
	report, err := p.engine.Apply(ctx, p.hcp, plan)
	p.facts.Components = report.Components
	p.noteRestore(ctx)
	return err
}

// followRestore brings the record of a plane that has keys up to date with the request and the report.
// It comes before the credentials, which the generations of a restore in place need.
func (p *pass) followRestore(ctx context.Context, resolved *plane.Plane) error {
	restore.Consider(resolved, p.hcp.Annotations[v1alpha1.RestoreRequestAnnotation], func(from location.Location) error {
		if p.gated() {
			return errors.New(gateIsOff)
		}
		return kubebackup.Reachable(from)
	}, p.now)
	// A presigned URL may have run out. The digest keeps other contents out.
	if source, ok := record.SourceOf(&p.hcp.Spec); ok && p.record.Restore != nil && !p.record.Restore.InPlace() {
		p.record.Restore.Source = source
	}
	return p.takeReport(ctx, resolved.DesiredSpec)
}

// declineRestore is followRestore for a pass that applies nothing.
func (p *pass) declineRestore(ctx context.Context) error {
	before := p.record.Stage() + p.record.Confirmation()
	if why := p.halted(); why != "" {
		restore.Decline(p.record.Record, p.hcp.Annotations[v1alpha1.RestoreRequestAnnotation], why)
	}
	if p.record.Stage()+p.record.Confirmation() == before {
		return nil
	}
	return p.store.SaveRecord(ctx, p.record)
}

// takeReport acts on what the restore's pod has said, if anything.
func (p *pass) takeReport(ctx context.Context, spec *v1alpha1.HostedControlPlaneSpec) error {
	r := p.record.Restore
	report, err := seeds.Receive(ctx, p.env.Client, p.hcp, r)
	if err != nil || r == nil {
		return err
	}
	if p.restoreFailure = report.Failure; report.Origin != nil && r.Origin == nil {
		if errs := p.record.Misfits(report.Origin, spec); len(errs) > 0 {
			p.restoreFailure = errs.ToAggregate().Error()
		}
	}
	switch {
	case p.restoreFailure != "" && r.InPlace():
		restore.Withdraw(p.record.Record, p.restoreFailure)
	case p.restoreFailure != "" || report.Origin == nil || r.Origin != nil:
		return nil
	case r.InPlace():
		if err := encryption.AdmitBackup(ctx, p.liveStore(), p.record.Record, report.Keys); err != nil {
			return err
		}
		p.record.TakeOrigin(report.Origin, spec, p.now)
	default:
		if err := credentials.Install(ctx, p.liveStore(), report.Keys, spec); err != nil {
			return err
		}
		p.record.TakeOrigin(report.Origin, spec, p.now)
	}
	return p.store.SaveRecord(ctx, p.record)
}

// noteRestore puts the restore into the facts, in place of its component.
func (p *pass) noteRestore(ctx context.Context) {
	detail := p.restoreFailure
	if r := p.record.Restore; r != nil {
		_, trouble := p.takeTransientPod(ctx, seeds.Name, r.ID)
		move, _ := p.moves.Result(p.key(moveJob))
		if detail = cmp.Or(detail, trouble); p.record.Move != nil {
			detail = cmp.Or(detail, move.Waiting)
		}
	}
	p.facts.Restore = conditions.Restore{Status: restore.Status(p.record.Record, detail), First: p.record.Restores.First != "" || p.record.AwaitingRestore()}
	if p.restoreFailure != "" && p.record.Restore != nil && !p.record.Restore.InPlace() {
		p.facts.Restore.Status.Phase, p.facts.Restore.Status.Message = v1alpha1.RequestFailed, p.restoreFailure
	}
}

// takeTransientPod takes a backup's or a restore's component out of the facts, and returns its pod and
// what keeps that from running.
func (p *pass) takeTransientPod(ctx context.Context, name, id string) (newest *corev1.Pod, trouble string) {
	p.facts.Components = slices.DeleteFunc(slices.Clone(p.facts.Components), func(c component.Status) bool {
		if c.Name == name {
			trouble = c.Message
		}
		return c.Name == name
	})
	var pods corev1.PodList
	if err := p.env.Client.List(ctx, &pods, client.InNamespace(p.hcp.Namespace), client.MatchingLabels{backuppods.IDLabel: id}); err != nil {
		return nil, err.Error()
	}
	if len(pods.Items) == 0 {
		return nil, cmp.Or(p.jobRefusal(ctx, id), trouble)
	}
	// Its successor has yet to fill the node's disk again.
	if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Status.Reason == "Evicted" }); i >= 0 {
		return &pods.Items[i], "pod " + pods.Items[i].Name + " was evicted: " + pods.Items[i].Status.Message
	}
	newest = new(slices.MaxFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }))
	// A backup's pod is not started again, and its last words come once it has ended.
	if newest.Spec.RestartPolicy == corev1.RestartPolicyNever && slices.ContainsFunc(newest.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil }) {
		return newest, ""
	}
	if trouble = stateful.Trouble(newest); trouble != "" {
		trouble = "pod " + newest.Name + " " + trouble
	}
	return newest, trouble
}

// announceRestore records an Event when a restore has begun or ended.
func (p *pass) announceRestore(before v1alpha1.RestoreStatus) {
	switch now := p.hcp.Status.Restore; {
	case now.Phase == before.Phase && now.Request == before.Request:
	case now.Phase == v1alpha1.RequestRunning:
		p.event(corev1.EventTypeNormal, v1alpha1.ReasonRestoring, "restoring from "+now.From)
	case now.Phase == v1alpha1.RequestSucceeded:
		p.event(corev1.EventTypeNormal, "Restored", now.Message)
	case now.Phase == v1alpha1.RequestFailed && now.Request != "": // Degraded has a new plane's
		p.event(corev1.EventTypeWarning, v1alpha1.ReasonRestoreFailed, now.Message)
	}
}
