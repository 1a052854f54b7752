package addons

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

var (
	errLingering = errors.New("some of its objects wait for their finalizers")
	errRemoved   = errors.New("it has been removed")
)

// uninstall is the job that takes an add-on off a plane. The installation goes last, when the turn ends.
func (t *task) uninstall(ctx context.Context, previous outcome) (_ outcome, again time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	if previous.revision != noRevision {
		previous = outcome{}
	}
	next := outcome{revision: noRevision, phase: v1alpha1.AddOnRemoving, unsettled: cmp.Or(previous.unsettled, time.Now())}
	stored, have, err := t.begin(ctx, previous)
	if err == nil {
		err = t.deleteAll(ctx, stored)
	}
	if err == nil {
		// A plane that was degraded before must be able to lose an add-on too.
		if have = have.judged(v1alpha1.AddOnReady, true, t.soak, time.Now()); have.turn == "" {
			err = client.IgnoreNotFound(t.env.Client.Delete(ctx, stored, client.Preconditions{UID: &stored.UID}))
		} else {
			next.message, err = "its objects are gone, and the turn lasts "+t.soak.String(), t.save(ctx, stored, have)
		}
	}
	if err != nil {
		next.message = err.Error()
	}
	return next, next.pause()
}

// deleteAll begins in the hosted cluster, where a finalizer may need the controller beside the plane.
func (t *task) deleteAll(ctx context.Context, owner *corev1.ConfigMap) error {
	hosted, hangUp, err := t.hostedEngine(ctx)
	if err != nil {
		return err
	}
	defer hangUp()
	if gone, err := hosted.Delete(ctx); !gone {
		return cmp.Or(err, errLingering)
	}
	if gone, err := t.engine.Delete(ctx, owner); !gone {
		return cmp.Or(err, errLingering)
	}
	_, err = t.keepKubeconfig(ctx, owner, nil)
	return err
}
