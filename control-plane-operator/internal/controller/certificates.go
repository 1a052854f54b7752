package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/control-plane-operator/internal/tend"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
)

// advanceRotations runs once plan is applied. A step is only saved here; the next pass acts on it.
func (p *pass) advanceRotations(ctx context.Context, plan *component.Plan, pods []corev1.Pod) error {
	c := &p.facts.Certificates
	if p.record.Trust.Rotating() {
		why := lagging(plan.Objects(), pods, p.facts.Shards)
		c.Observation = credentials.Observation{TakenUp: why == "", Lagging: why, Published: p.facts.API.Report.Published == p.bundles(), Scraped: true}
	}
	if p.record.Move != nil {
		c.Observation = credentials.Observation{Lagging: "kinds are being moved"}
	}
	if slices.ContainsFunc(p.record.Trust.Rotations, func(r record.Rotation) bool { return r.Step == record.TrustBoth || r.Step == record.Reissue }) {
		p.again(recheck) // the wait for scrapers ends by the clock
	}
	changes := c.State.Advance(&p.record.Trust, p.hcp.Annotations, c.Observation)
	if err := p.store.SaveRecord(ctx, p.record); err != nil {
		return err
	}
	for _, change := range changes {
		switch {
		case change.Lost:
			p.event(corev1.EventTypeWarning, credentials.ReasonLost, change.Message)
		case change.Failed:
			p.event(corev1.EventTypeWarning, "RotationRefused", change.Message)
		default:
			p.event(corev1.EventTypeNormal, "Rotating", change.Message)
		}
	}
	return nil
}

// bundles returns what the hosted API must be told before a rotation can end, which is mostly nothing.
func (p *pass) bundles() tend.Bundles {
	if state := p.facts.Certificates.State; state != nil {
		if clients, frontProxy, due := state.Publication(); due {
			return tend.Bundles{Clients: string(clients), FrontProxy: string(frontProxy)}
		}
	}
	return tend.Bundles{}
}
