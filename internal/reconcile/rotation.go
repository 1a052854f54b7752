package reconcile

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// advanceRotations takes each CA's rotation a step further once every instance has the credentials of the last.
func (p *Pass) advanceRotations(ctx context.Context, applied observed.Applied) error {
	var seen credentials.Observation
	switch {
	case p.Record.Move != nil:
		seen.Lagging = "kinds are being moved"
	case p.Record.Trust.Rotating():
		seen.Lagging = lagging(applied.Workloads, p.programs, p.Facts.Shards)
		seen.TakenUp = seen.Lagging == ""
		seen.Published = p.Facts.API.Report.Published == p.bundles()
		seen.Scraped = !p.plane.Local
		p.Again(Recheck) // the wait for scrapers ends by the clock
	}
	p.Facts.Certificates.Observation = seen
	for _, change := range p.keys.Advance(&p.Record.Trust, p.HCP.Annotations, seen) {
		switch {
		case change.Lost:
			p.Tell(Notice{corev1.EventTypeWarning, credentials.ReasonLost, change.Message})
		case change.Failed:
			p.Tell(Notice{corev1.EventTypeWarning, "RotationRefused", change.Message})
		default:
			p.Tell(Notice{corev1.EventTypeNormal, "Rotating", change.Message})
		}
	}
	return p.save(ctx)
}

// bundles returns what the hosted API must be told before a rotation can end, which is mostly nothing.
func (p *Pass) bundles() observed.Bundles {
	if p.plane != nil {
		if clients, frontProxy, due := p.keys.Publication(); due {
			return observed.Bundles{Clients: string(clients), FrontProxy: string(frontProxy)}
		}
	}
	return observed.Bundles{}
}

// lagging says why the instances are not all known to run with the credentials that they are meant to have,
// if they are not. It is pure.
func lagging(workloads []observed.Workload, programs observed.Programs, shards []conditions.Shard) string {
	for _, w := range workloads {
		var old []string
		var ready int32
		for _, i := range programs.Of(w.Program) {
			if i.Keys != w.Keys {
				old = append(old, i.Name) // one that is stopping still serves
			} else if i.Serves() {
				ready++
			}
		}
		for _, s := range shards {
			if i := slices.IndexFunc(s.Backlog.Held, func(member string) bool { return slices.Contains(old, member) }); i >= 0 {
				return fmt.Sprintf("the update strategy of shard %s holds %s, which must restart; evict it, or change the strategy",
					s.Record.Name, s.Backlog.Held[i])
			}
		}
		if len(old) > 0 || ready < w.Replicas {
			return fmt.Sprintf("the instances of %s are not all ready with this phase's credentials", w.Program)
		}
	}
	return ""
}
