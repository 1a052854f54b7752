package podruntime

import (
	"cmp"
	"context"
	"slices"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/exposure"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
)

// Addresses keeps one that is lost for a while, because the workers have it.
func (a *Applier) Addresses(ctx context.Context, resolved *plane.Plane) (record.Addresses, error) {
	var next record.Addresses
	had := a.record.Addresses
	if !had.Exposed && resolved.Spec.Exposure != nil {
		had = record.Addresses{} // they were only the Services' own
	}
	a.pass.Facts.Exposure = conditions.Exposure{Judged: true}
	for _, e := range exposure.Of(resolved) {
		seen, err := exposure.Observe(ctx, a.runtime.Client, a.hcp.Namespace, e)
		if err != nil {
			return next, err
		}
		a.pass.Facts.Exposure.Waiting = cmp.Or(a.pass.Facts.Exposure.Waiting, seen.Waiting)
		a.pass.Facts.Exposure.Unconfirmed = cmp.Or(a.pass.Facts.Exposure.Unconfirmed, seen.Unconfirmed)
		switch e.Service {
		case plane.APIServerService:
			next.API = cmp.Or(seen.Address, had.API)
		case plane.TunnelService:
			next.Tunnel = cmp.Or(seen.Address, had.Tunnel)
		default:
			next.Relay = cmp.Or(seen.Address, had.Relay)
		}
	}
	if next.Exposed = resolved.Spec.Exposure != nil; next.Exposed && a.pass.Facts.Exposure.Waiting != "" {
		a.pass.Again(reconcile.Recheck) // no watch reports an API that is installed late
	}
	return next, nil
}

func (a *Applier) isRoute(component string) bool {
	return slices.ContainsFunc(exposure.Of(a.plane), func(e plane.Entrance) bool { return exposure.RouteName(e) == component })
}
