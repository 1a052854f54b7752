// Package controller reconciles HostedControlPlanes.
//
// A pass goes one way: claim the namespace, collect what the background jobs have seen, bring the
// record up to date, apply the objects, and write status. It talks only to the management cluster.
package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	events "k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/conditions"
	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/jobs"
	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/waves"
	"github.com/shardplane/shardplane/control-plane-operator/internal/tend"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/component"
)

// recheck is for a plane that waits on something unwatched.
const recheck = 15 * time.Second

type reconciler struct {
	env      *tend.Env
	engine   *component.Engine[*v1alpha1.HostedControlPlane]
	events   events.EventRecorder
	fleet    pod.Fleet
	network  *managementNetwork
	sharding bool
	waves    *waves.Fleet
	soak     time.Duration

	pullSecret pullSecret
	queue      *queue
	slowLane   *jobs.Gate

	shards   *jobs.Runner[tend.ShardReport]
	restarts *jobs.Runner[tend.Delay]
	heals    *jobs.Runner[tend.Healing]
	defrags  *jobs.Runner[v1alpha1.RequestStatus]
	moves    *jobs.Runner[move.Report]
	apis     *jobs.Runner[tend.APIReport]
	rewrites *jobs.Runner[tend.Rewriting]
}

// pass is one reconciliation of one plane.
type pass struct {
	*reconciler
	hcp   *v1alpha1.HostedControlPlane
	now   time.Time
	store kubestore.Store
	// record is set once the namespace's data is known to be this plane's.
	record *kubestore.Record
	// plane and credentials are set only when the spec is to be acted on.
	plane       *plane.Plane
	credentials credentials.Set
	keyring     encryption.Keyring
	// api is set once the apiservers have been looked at.
	api tend.API

	facts conditions.Facts
	// notices become Events once the record that they speak of is saved.
	notices []notice
	// restoreFailure is why the restore's pod could not read its source.
	restoreFailure string
	// controllerLeft names what has yet to end of the controllers, while the record holds them.
	controllerLeft string
	// unseen is true while a job has yet to report, so that a restarted operator keeps the status it finds.
	unseen bool
	// built is true once the plane's templates are known.
	built bool
	next  time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	r.queue.begin(req.Namespace)
	defer r.slowLane.Enter(ctx, req.Namespace)()
	var planes v1alpha1.HostedControlPlaneList
	if err := r.env.Client.List(ctx, &planes, client.InNamespace(req.Namespace)); err != nil {
		return ctrl.Result{}, err
	}
	if len(planes.Items) == 0 {
		r.stopJobs(req.Namespace)
		return ctrl.Result{}, r.waves.Report(req.Namespace, waves.Standing{})
	}
	// The unit of work is a namespace, because its planes compete for it.
	next := farOff
	var errs []error
	var standing waves.Standing
	known := true
	for i := range planes.Items {
		p := &pass{
			reconciler: r, hcp: &planes.Items[i], now: time.Now(), next: next,
			store: kubestore.Store{Namespace: req.Namespace, Client: r.env.Client, Live: r.env.Live},
		}
		switch err := p.run(ctx, planes.Items); {
		case apierrors.IsConflict(err):
			p.again(time.Second) // the cache lagged
			known = false
		case err != nil:
			errs = append(errs, fmt.Errorf("%s: %w", p.hcp.Name, err))
		}
		if next, known = p.next, known && !p.unseen; standing.State == waves.Exempt {
			standing = standingOf(p.hcp, p.unbuilt())
		}
	}
	if known {
		errs = append(errs, r.waves.Report(req.Namespace, standing))
	}
	if err := errors.Join(errs...); err != nil {
		return ctrl.Result{Priority: new(0)}, err // a retry does not keep an edit's priority
	}
	return requeue(next), nil
}

func (p *pass) run(ctx context.Context, neighbours []v1alpha1.HostedControlPlane) error {
	var err error
	if p.hcp.DeletionTimestamp != nil {
		var gone bool
		if gone, err = p.delete(ctx); gone {
			return err
		}
	} else {
		err = p.converge(ctx, neighbours)
	}
	if apierrors.IsConflict(err) {
		return err
	}
	if p.unbuilt() && p.waves.HeldUpBy(p.hcp.Namespace) {
		p.facts.Wave = waves.AwaitHealth
	}
	if err != nil {
		p.facts.Failed = &conditions.Problem{Reason: conditions.ReasonReconcileError, Message: err.Error()}
		if _, lost := errors.AsType[*credentials.LostError](err); lost {
			p.facts.Failed.Reason = conditions.ReasonKeyMaterialLost
		}
	}
	return errors.Join(err, p.writeStatus(ctx))
}

func (p *pass) converge(ctx context.Context, neighbours []v1alpha1.HostedControlPlane) error {
	p.facts.Unsupported = plane.Unsupported(&p.hcp.Spec)
	p.facts.Restore.Status, p.facts.Backups.Status = p.hcp.Status.Restore, p.hcp.Status.Backups // until more is known
	p.checkPause()
	if err := p.claim(ctx, neighbours); err != nil || p.record == nil {
		return err
	}
	// Pods that run need no pull, so a plane is looked after without it.
	pullErr := p.copyPullSecret(ctx)
	stopErr := p.stopControllers(ctx)
	if apierrors.IsConflict(stopErr) {
		return stopErr
	}
	followErr := p.follow(ctx)
	return errors.Join(followErr, stopErr, p.startControllers(ctx), p.keepSchedulable(ctx), pullErr)
}

// follow brings a plane whose record is known to its spec.
func (p *pass) follow(ctx context.Context) error {
	if p.record.AwaitingRestore() {
		if err := p.awaitSource(ctx); err != nil || p.record.AwaitingRestore() {
			return err
		}
	}
	p.facts.Record, p.facts.Move = p.record.Record, p.hcp.Status.Move
	// A plane whose spec cannot be acted on is still looked at, so that its status stays true.
	admitErr := p.admit(ctx)
	if err := p.observe(ctx); err != nil || p.plane == nil {
		if err == nil {
			p.restarts.Stop(p.hcp.Namespace)
			p.rewrites.Stop(p.hcp.Namespace)
			err = p.declineRestore(ctx)
			p.haltMove()
		}
		p.noteRestore(ctx)
		p.noteBackups(ctx)
		return errors.Join(admitErr, err)
	}
	return p.apply(ctx)
}

func (p *pass) checkPause() {
	switch value := p.hcp.Spec.PausedUntil; value {
	case "true", "True":
		p.facts.PausedUntil = value
	default:
		if until, err := time.Parse(time.RFC3339, value); err == nil && until.After(p.now) {
			p.facts.PausedUntil = value
			p.again(until.Sub(p.now))
		}
	}
}

func (p *pass) again(after time.Duration) { p.next = min(p.next, after) }

func (p *pass) writeStatus(ctx context.Context) error {
	before := p.hcp.Status
	if p.unseen && before.ObservedGeneration != 0 && p.facts.Failed == nil {
		return nil // the job's first result wakes the next pass
	}
	p.hcp.Status = conditions.Status(p.hcp, p.facts)
	if equality.Semantic.DeepEqual(before, p.hcp.Status) {
		return nil
	}
	if err := p.env.Client.Status().Update(ctx, p.hcp); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.announceMove(before.Move)
	p.announceRestore(before.Restore)
	for _, c := range p.hcp.Status.Conditions {
		old := meta.FindStatusCondition(before.Conditions, c.Type)
		switch {
		case old != nil && old.Status == c.Status && old.Reason == c.Reason:
		case conditions.Alarming(c):
			p.event(corev1.EventTypeWarning, c.Reason, c.Message)
		case c.Type == v1alpha1.ConditionAvailable && meta.IsStatusConditionTrue(p.hcp.Status.Conditions, c.Type):
			p.event(corev1.EventTypeNormal, c.Type, c.Message)
		}
	}
	return nil
}

func (p *pass) event(kind, reason, message string) { p.eventOn(p.hcp)(kind, reason, message) }

// eventOn returns a recorder that a job may use after the pass has ended.
func (r *reconciler) eventOn(hcp *v1alpha1.HostedControlPlane) func(kind, reason, message string) {
	ref := &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind, Namespace: hcp.Namespace, Name: hcp.Name, UID: hcp.UID}
	return func(kind, reason, message string) { r.events.Event(ref, kind, reason, message) }
}

func (r *reconciler) stopJobs(namespace string) {
	r.shards.Stop(namespace)
	r.restarts.Stop(namespace)
	r.heals.Stop(namespace)
	r.defrags.Stop(namespace)
	r.apis.Stop(namespace)
	r.rewrites.Stop(namespace)
	r.moves.Stop(namespace)
	r.env.Moves.Leave(client.ObjectKey{Namespace: namespace})
	r.env.Backups.Leave(client.ObjectKey{Namespace: namespace})
}
