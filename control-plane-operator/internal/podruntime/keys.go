package podruntime

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/reconcile"
)

// Keys keeps them in the namespace's Secrets and ConfigMaps.
func (a *Applier) Keys(ctx context.Context, p *plane.Plane) (reconcile.Keys, error) {
	store, rec := a.runtime.Store(), a.record
	sync := func() (reconcile.Keys, error) {
		return reconcile.SyncKeys(ctx, serverconfig.Stores{Cached: store, Live: a.runtime.Secrets()}, p, func() (*credentials.State, error) {
			return credentials.Sync(ctx, store, p, plane.APIServerURL(p.Namespace), a.pass.Now)
		})
	}
	// The cache may still hold the keys of a plane that was deleted a moment ago, or of a rotation's last step.
	store.Uncached = !rec.KeysIssued || rec.Trust.Rotating() || rec.Move != nil && !rec.Move.KeysIssued
	if !store.Uncached {
		missing, err := credentials.Missing(ctx, store, p)
		if err != nil {
			return reconcile.Keys{}, err
		}
		store.Uncached = len(missing) > 0 // what is made of a loss rests on the other items too
	}
	keys, err := sync()
	if _, lost := errors.AsType[*credentials.LostError](err); (lost || errors.Is(err, encryption.ErrStale)) && !store.Uncached {
		store.Uncached = true
		keys, err = sync()
	}
	item, unmanaged := credentials.Supplied(p)
	if err != nil || !unmanaged {
		return keys, err
	}
	keys.Set[item.Name], err = store.Supplied(ctx, item)
	if _, incomplete := errors.AsType[*kubestore.IncompleteError](err); incomplete || apierrors.IsNotFound(err) {
		return keys, reconcile.Refusal{Reason: "UnmanagedEtcdMisconfigured", Message: fmt.Sprintf(
			"spec.etcd.unmanaged.tls.clientSecret: %v; create it in namespace %s with the keys %s", err, p.Namespace, strings.Join(item.Files, ", "))}
	}
	return keys, err
}
