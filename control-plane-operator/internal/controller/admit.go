package controller

import (
	"context"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/conditions"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
)

// authorityPoll is how often a user's Secret is read. Without our label, no watch reports on it.
const authorityPoll = 30 * time.Second

// admit sets p.plane and p.credentials if the spec is to be acted on.
func (p *pass) admit(ctx context.Context) error {
	p.facts.Certificates = conditions.Certificates{Now: p.now, Annotations: p.hcp.Annotations, Last: p.hcp.Status.Certificates}
	if err := p.noteVersionRun(ctx); err != nil {
		return err
	}
	resolved, errs := components.Resolve(p.hcp, p.record.Record)
	if len(errs) > 0 {
		p.refuse(conditions.ReasonInvalidSpec, "%v", errs.ToAggregate())
		return nil
	}
	if p.facts.PausedUntil != "" {
		return nil
	}
	if err := p.followRestore(ctx, resolved); err != nil {
		return err
	}
	p.record.FollowVersion(resolved.Spec.Version)
	if err := p.learnAddresses(ctx, resolved); err != nil {
		return err
	}
	state, err := p.syncCredentials(ctx, resolved)
	if unusable, ok := errors.AsType[*serverconfig.UnusableError](err); ok {
		p.refuse(conditions.ReasonInvalidSpec, "%v", unusable)
		p.again(recheck)
		return nil
	}
	if unusable, ok := errors.AsType[*credentials.UnusableError](err); ok {
		p.refuse(credentials.ReasonUnusable, "%v", unusable)
		p.again(recheck)
		return nil
	}
	if err != nil {
		return err
	}
	set := state.Set
	if item, ok := credentials.Supplied(resolved); ok {
		set[item.Name], err = p.store.Supplied(ctx, item)
		if _, incomplete := errors.AsType[*kubestore.IncompleteError](err); incomplete || apierrors.IsNotFound(err) {
			p.refuse("UnmanagedEtcdMisconfigured", "spec.etcd.unmanaged.tls.clientSecret: %v; create it in namespace %s with the keys %s",
				err, p.hcp.Namespace, strings.Join(item.Files, ", "))
			p.again(recheck)
			return nil
		}
		if err != nil {
			return err
		}
	}
	p.plane, p.credentials, p.facts.Certificates.State = resolved, set, state
	return nil
}

func (p *pass) syncCredentials(ctx context.Context, resolved *plane.Plane) (*credentials.State, error) {
	sync := func() (*credentials.State, error) {
		state, err := credentials.Sync(ctx, p.store, resolved, plane.APIServerURL(p.hcp.Namespace), p.now)
		if err == nil {
			p.keyring, err = serverconfig.Sync(ctx, serverconfig.Stores{Cached: p.store, Live: p.liveStore()}, resolved, state.Set)
		}
		return state, err
	}
	// The cache may still hold the keys of a plane that was deleted a moment ago, or of a rotation's last step.
	p.store.Uncached = !p.record.KeysIssued || p.record.Trust.Rotating() || p.record.Move != nil && !p.record.Move.KeysIssued
	if !p.store.Uncached {
		missing, err := credentials.Missing(ctx, p.store, resolved)
		if err != nil {
			return nil, err
		}
		p.store.Uncached = len(missing) > 0 // what is made of a loss rests on the other items too
	}
	state, err := sync()
	if _, lost := errors.AsType[*credentials.LostError](err); (lost || errors.Is(err, encryption.ErrStale)) && !p.store.Uncached {
		p.store.Uncached = true
		state, err = sync()
	}
	if err != nil {
		return nil, err
	}
	if !p.record.KeysIssued {
		state.AnswerAsNew(&p.record.Trust, p.hcp.Annotations)
		p.record.KeysIssued = true
	}
	if m := p.record.Move; m != nil {
		m.KeysIssued = true
	}
	if !state.RenewAt.IsZero() {
		p.again(state.RenewAt.Sub(p.now))
	}
	if len(resolved.Spec.Certificates.Authorities) > 0 || serverconfig.ReadsSecrets(resolved.Spec) {
		p.again(authorityPoll)
	}
	return state, nil
}

func (p *pass) liveStore() kubestore.Store {
	live := p.store
	live.Uncached = true
	return live
}
