package controller

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/shardplane/shardplane/control-plane-operator/internal/verdict"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
)

// admit sets p.plane and p.credentials if the spec is to be acted on.
func (p *pass) admit(ctx context.Context) error {
	resolved, errs := plane.Resolve(p.hcp, p.record.Record)
	if len(errs) > 0 {
		p.refuse(verdict.ReasonInvalidSpec, "%v", errs.ToAggregate())
		return nil
	}
	if p.facts.PausedUntil != "" {
		return nil
	}
	// The cache may still hold the keys of a plane that was deleted a moment ago.
	p.store.Uncached = !p.record.KeysIssued
	set, err := credentials.Ensure(ctx, p.store, resolved, plane.APIServerURL(p.hcp.Namespace), p.now)
	if err != nil {
		return err
	}
	p.record.KeysIssued = true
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
	p.plane, p.credentials = resolved, set
	return nil
}
