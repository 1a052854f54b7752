// Package controller runs package reconcile for the HostedControlPlanes of a management cluster.
//
// It has what comes before and after a plane's life: the watches and the queue, the claim on a namespace,
// the adoption of data that has come back, and deletion. Its workers talk only to the management cluster.
package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/addons"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podruntime"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/waves"
)

type reconciler struct {
	core       *reconcile.Reconciler
	env        *podruntime.Env
	addOns     *addons.Manager
	network    *managementNetwork
	pullSecret pullSecret
	queue      *queue
	slowLane   *jobs.Gate
}

// pass is one reconciliation of one plane.
type pass struct {
	*reconcile.Pass
	*reconciler
	runtime podruntime.Runtime
	store   kubestore.Store
	// record and applier are set once the namespace's data is known to be this plane's.
	record  *kubestore.Record
	applier *podruntime.Applier
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	r.queue.begin(req.Namespace)
	defer r.slowLane.Enter(ctx, req.Namespace)()
	var planes v1alpha1.HostedControlPlaneList
	if err := r.env.Client.List(ctx, &planes, client.InNamespace(req.Namespace)); err != nil {
		return ctrl.Result{}, err
	}
	if len(planes.Items) == 0 {
		r.core.Forget(req.Namespace)
		r.addOns.Forget(req.Namespace)
		return ctrl.Result{}, r.env.Waves.Report(req.Namespace, waves.Standing{})
	}
	// The unit of work is a namespace, because its planes compete for it.
	next, known, held := farOff, true, false
	var errs []error
	var standing waves.Standing
	for i := range planes.Items {
		hcp := &planes.Items[i]
		runtime := r.env.Of(hcp)
		p := &pass{Pass: r.core.Begin(hcp, runtime, next), reconciler: r, runtime: runtime, store: runtime.Store()}
		switch err := p.run(ctx, planes.Items); {
		case outdated(err):
			p.Again(time.Second)
			known = false
		case err != nil:
			errs = append(errs, fmt.Errorf("%s: %w", hcp.Name, err))
		}
		next, known, held = p.Next, known && !p.Unseen, held || p.Facts.AddOns != nil
		if standing.State == waves.Exempt {
			standing = standingOf(hcp, p.unbuilt())
		}
	}
	if known && !held {
		r.addOns.Forget(req.Namespace)
	}
	if known {
		errs = append(errs, r.env.Waves.Report(req.Namespace, standing))
	}
	if err := errors.Join(errs...); err != nil {
		return ctrl.Result{Priority: new(0)}, err // a retry does not keep an edit's priority
	}
	return requeue(next), nil
}

// outdated reports whether a pass failed only because the cache lagged, or a job wrote first.
func outdated(err error) bool { return apierrors.IsConflict(err) || errors.Is(err, record.ErrStale) }

func (p *pass) run(ctx context.Context, neighbours []v1alpha1.HostedControlPlane) error {
	var err error
	if p.HCP.DeletionTimestamp != nil {
		var gone bool
		if gone, err = p.delete(ctx); gone {
			return err
		}
	} else {
		err = p.converge(ctx, neighbours)
	}
	if outdated(err) {
		return err
	}
	var addOnsErr error // it is no failure of the plane's
	// A plane whose record cannot be read still tells how it stands, or no rollout could begin.
	if p.record != nil || err != nil && p.HCP.DeletionTimestamp == nil {
		p.Facts.AddOns = new([]v1alpha1.PlaneAddOnStatus)
		*p.Facts.AddOns, addOnsErr = p.addOns.Follow(ctx, p.HCP, p.applier.Built(), p.Facts.PausedUntil != "")
	}
	if p.unbuilt() && p.env.Waves.HeldUpBy(p.HCP.Namespace) {
		p.Facts.Wave = waves.AwaitHealth
	}
	// The client decodes the answer into the object, whose spec the jobs may be reading.
	write := func() error { return p.env.Client.Status().Update(ctx, p.HCP.DeepCopy()) }
	return errors.Join(err, addOnsErr, client.IgnoreNotFound(p.Publish(ctx, err, write)))
}

func (p *pass) unbuilt() bool { return p.applier != nil && p.applier.Unbuilt() }

func (p *pass) converge(ctx context.Context, neighbours []v1alpha1.HostedControlPlane) error {
	p.checkPause()
	err := p.claim(ctx, neighbours)
	if p.record == nil {
		return err
	}
	p.applier = p.runtime.Attach(p.Pass, p.record)
	if err != nil {
		return err
	}
	// Pods that run need no pull, so a plane is reconciled without it.
	pullErr := p.copyPullSecret(ctx)
	if p.record.AwaitingRestore() {
		err = p.awaitSource(ctx)
	}
	if err == nil && !p.record.AwaitingRestore() {
		err = p.Run(ctx)
	}
	return errors.Join(p.applier.Finish(ctx, err), pullErr)
}

func (p *pass) checkPause() {
	switch value := p.HCP.Spec.PausedUntil; value {
	case "true", "True":
		p.Facts.PausedUntil = value
	default:
		if until, err := time.Parse(time.RFC3339, value); err == nil && until.After(p.Now) {
			p.Facts.PausedUntil = value
			p.Again(until.Sub(p.Now))
		}
	}
}
