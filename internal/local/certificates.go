package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane"
)

// checkAuthorities refuses a spec that newly names a Secret which cannot be its authority. One that
// goes bad later leaves the plane with the authority that it has.
func checkAuthorities(ctx context.Context, dir layout.Dir, p *plane.Plane, former *v1alpha1.HostedControlPlane) error {
	named := p.Spec.Certificates.Authorities
	if len(named) == 0 && p.Spec.Certificates.ServiceAccountKey == nil || former != nil && slices.Equal(named, former.Spec.Certificates.Authorities) {
		return nil
	}
	state, err := credentials.Sync(ctx, dryRun{dir.Keys()}, p, "", time.Now())
	if unusable, is := errors.AsType[*credentials.UnusableError](err); is {
		return refuseSecret(dir, unusable.Error())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", dir.PKI(), err)
	}
	for _, trouble := range state.Troubles(nil) {
		if trouble.Reason == credentials.ReasonUnusable {
			return refuseSecret(dir, trouble.Message)
		}
	}
	return nil
}

// checkServerConfig refuses a spec that names a Secret which the apiserver's files cannot be made from.
func checkServerConfig(ctx context.Context, dir layout.Dir, p *plane.Plane) error {
	store, trial := dryRun{dir.Keys()}, p.Under(p.Record.Copy())
	_, err := serverconfig.Sync(ctx, serverconfig.Stores{Cached: store, Live: store}, trial, credentials.Set{})
	if unusable, is := errors.AsType[*serverconfig.UnusableError](err); is {
		return refuseSecret(dir, unusable.Error())
	}
	return nil // the supervisor reports a loss
}

func refuseSecret(dir layout.Dir, why string) error {
	return fmt.Errorf("%s\n  Nothing was changed. For a local plane, a Secret is a directory of its name in %s, with a file for each key", why, dir.Secrets())
}

// dryRun is a store that drops what is written to it.
type dryRun struct{ credentials.Store }

func (dryRun) Create(context.Context, credentials.Item, credentials.Files) error { return nil }
func (dryRun) Update(context.Context, credentials.Item, credentials.Files) error { return nil }
func (dryRun) Delete(context.Context, credentials.Item) error                    { return nil }
