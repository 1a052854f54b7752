package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// This file judges a plane by what its apiservers can do, which healthy instances do not prove.

const (
	// readTimeout is for one read of a shard that may be away.
	readTimeout = 3 * time.Second
	// reconnectLimit outlasts the two minutes for which an apiserver may wait before it dials a shard again.
	reconnectLimit = 3 * time.Minute
	// leaseAge is twice a controller's default term.
	leaseAge = 30 * time.Second
	// A Lease that has no live holder is suspect after refusalPatience, and a fault after leaderPatience.
	refusalPatience, leaderPatience = 5 * time.Second, time.Minute
	// accountPatience is how long a new leader has to make the default ServiceAccount. A spec may turn that off.
	accountPatience = 15 * time.Second
)

// checkReconnected has each apiserver that has lived through a shard's outage read every kind.
func (t apiTask) checkReconnected(ctx context.Context, report *observed.API, previous observed.API) {
	passed := previous.Reconnected.Equal(t.returned) && previous.Unserved == ""
	report.Reconnected, report.Unserved = t.returned, ""
	if t.returned.IsZero() || passed && (previous.Serving == t.serving || time.Since(t.returned) > reconnectLimit) {
		return
	}
	for _, server := range t.servers {
		for _, s := range t.record.Shards {
			if server.Since.After(t.returned) {
				continue
			}
			if err := withAPI(ctx, t.runtime, server, func(api API) error { return api.ReadKinds(ctx, t.record, s.Name) }); err != nil {
				report.Unserved = fmt.Sprintf("shard %s: %v", s.Name, err)
				return
			}
		}
	}
}

// controllersSince has when the oldest ready instance of each controller began to run, or zero.
func controllersSince(programs observed.Programs) (since [2]time.Time) {
	for n, name := range controllers {
		for _, i := range programs.Of(name) {
			if i.Serves() && (since[n].IsZero() || i.Since.Before(since[n])) {
				since[n] = i.Since
			}
		}
	}
	return since
}

// checkLeaders finds a controller that runs and leads nothing. A Lease that was last renewed before its
// controller started is a dead process's.
func (t apiTask) checkLeaders(ctx context.Context, api API, previous observed.API) observed.Leaders {
	ctx, cancel := context.WithTimeout(ctx, visitTimeout/2)
	defer cancel()
	last := previous.Leaders
	if previous.Serving != t.serving {
		last = observed.Leaders{}
	}
	now := time.Now()
	found := observed.Leaders{Since: cmp.Or(last.Since, now)}
	for n, name := range controllers {
		if t.controllers[n].IsZero() {
			continue
		}
		reading, cancel := context.WithTimeout(ctx, readTimeout)
		renewed, err := api.LeaseRenewal(reading, name)
		cancel()
		found.Renewals[n] = renewed
		moving := !last.Renewals[n].IsZero() && renewed.After(last.Renewals[n])
		recent := renewed.After(t.controllers[n]) && now.Sub(renewed) < leaseAge
		if moving || recent || found.Problem != "" {
			continue
		}
		found.Problem = name + " runs, but does not hold its Lease"
		found.Lasting = now.Sub(found.Since) > leaderPatience
		if err != nil {
			found.Problem = "the Lease of " + name + " cannot be read"
		} else if now.Sub(found.Since) > refusalPatience {
			if refusal := api.LeaseRefusal(ctx, name); refusal != "" {
				found.Problem, found.Lasting = found.Problem+": "+refusal, true
			}
		}
	}
	// Until this exists, the first thing that a user tries, a pod, is refused.
	isNew := !t.controllers[0].IsZero() && now.Sub(t.controllers[0]) < accountPatience
	if found.Problem == "" && isNew && !api.HasDefaultAccount(ctx) {
		found.Problem = kubebin.ControllerManager + " has yet to make the default ServiceAccount"
	}
	if found.Problem == "" {
		return observed.Leaders{}
	}
	return found
}
