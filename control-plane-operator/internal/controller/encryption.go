package controller

import (
	"cmp"
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/apiserver"
	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/support/component"
)

// advanceKeyring runs once plan is applied. A step is only saved here; the next pass acts on it.
func (p *pass) advanceKeyring(ctx context.Context, plan *component.Plan, pods []corev1.Pod) error {
	ring, want, request := p.keyring, p.plane.Spec.Encryption, p.hcp.Annotations[v1alpha1.RotateEncryptionAnnotation]
	var seen encryption.Observation
	if ring.Phase != "" {
		seen.Lagging = cmp.Or(encryption.Obstacle(p.plane), p.laggingServers(plan, pods))
	}
	if key, round := p.key("secrets"), ring.Round(p.record.Record); ring.Phase == v1alpha1.EncryptionRewrite && seen.Lagging == "" {
		p.rewrites.Keep(key, round, p.api.Rewrite(round))
		if result, _ := p.rewrites.Result(key); result.Round == round {
			seen.Rewritten, seen.Failure = result.Failure == "", result.Failure
		}
	} else {
		p.rewrites.Stop(p.hcp.Namespace)
	}
	p.facts.Encryption = new(ring.Status(want, request, seen))
	next, news := ring.Advance(want, request, seen)
	if news == "" {
		return nil
	}
	switch err := encryption.Save(ctx, p.liveStore(), ring, next); {
	case errors.Is(err, encryption.ErrStale):
		p.again(time.Second) // the cache lagged
	case err != nil:
		return err
	default:
		p.event(corev1.EventTypeNormal, "RotatingEncryptionKey", news)
	}
	return nil
}

// laggingServers looks at the pods of every layout, because one that a move has replaced may linger.
func (p *pass) laggingServers(plan *component.Plan, pods []corev1.Pod) string {
	for _, object := range plan.Objects() {
		if d, ok := object.(*appsv1.Deployment); ok && d.Name == servers.Deployment(p.record.Layout) {
			return laggingIn(apiserver.Name, &d.Spec.Template, labels.Set{"app": apiserver.Name}, p.plane.Replicas(), pods, nil)
		}
	}
	return "no apiserver runs"
}
