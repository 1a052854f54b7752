package controller

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/apiserver"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/exposure"
	"github.com/shardplane/shardplane/control-plane-operator/internal/conditions"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
)

// learnAddresses comes before the certificates, which name them. One that is lost for a while is kept,
// because the workers have it.
func (p *pass) learnAddresses(ctx context.Context, resolved *plane.Plane) error {
	var next record.Addresses
	had := p.record.Addresses
	if !had.Exposed && resolved.Spec.Exposure != nil {
		had = record.Addresses{} // they were only the Services' own
	}
	p.facts.Exposure = conditions.Exposure{Judged: true}
	for _, e := range exposure.Of(resolved) {
		observed, err := exposure.Look(ctx, p.env.Client, p.hcp.Namespace, e)
		if err != nil {
			return err
		}
		p.facts.Exposure.Waiting = cmp.Or(p.facts.Exposure.Waiting, observed.Waiting)
		p.facts.Exposure.Unconfirmed = cmp.Or(p.facts.Exposure.Unconfirmed, observed.Unconfirmed)
		switch e.Service {
		case plane.APIServerService:
			next.API = cmp.Or(observed.Address, had.API)
		case plane.TunnelService:
			next.Tunnel = cmp.Or(observed.Address, had.Tunnel)
		default:
			next.Relay = cmp.Or(observed.Address, had.Relay)
		}
	}
	if next.Exposed = resolved.Spec.Exposure != nil; next.Exposed && p.facts.Exposure.Waiting != "" {
		p.again(recheck) // no watch reports an API that is installed late
	}
	p.record.Addresses, p.facts.Exposure.Names = next, strings.Join(resolved.ExposedNames(), ",")
	return nil
}

// noteRoutes puts the routes into the facts, in place of their components. The plane runs without them.
func (p *pass) noteRoutes() {
	p.facts.Components = slices.DeleteFunc(slices.Clone(p.facts.Components), func(c component.Status) bool {
		isRoute := slices.ContainsFunc(exposure.Of(p.plane), func(e plane.Entrance) bool { return exposure.RouteName(e) == c.Name })
		if isRoute && !c.Ready {
			p.facts.Exposure.Waiting = cmp.Or(p.facts.Exposure.Waiting, c.Message)
		}
		return isRoute
	})
}

// guestInput returns what the hosted cluster's objects are made from, for a job to keep.
func (p *pass) guestInput(found *record.Record) *guest.Input {
	pinned := found.Workload(apiserver.Name) // so that the add-ons wait for the plane's turn too
	lean := *p.plane
	lean.DesiredSpec = new(*lean.DesiredSpec) // a pointer into the object would keep its status alive with the job
	return &guest.Input{Plane: lean.Under(found), Trust: p.credentials.ClusterTrust(), Mirror: pinned.Mirror, ToolsImage: pinned.ToolsImage}
}
