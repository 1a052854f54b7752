package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/admin"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// This file judges a plane by what its apiservers can do, which healthy instances do not prove.

const (
	// readTimeout is for one read of a shard that may be away.
	readTimeout = 3 * time.Second
	// reconnectLimit outlasts the two minutes for which an apiserver may wait before it dials a shard again.
	reconnectLimit = 3 * time.Minute
	// renewalPatience outlasts a leader's pause between two renewals.
	renewalPatience = 5 * time.Second
	// leaderPatience is how long past its term a Lease may be without a live holder.
	leaderPatience = 45 * time.Second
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

// controllersSince has when the oldest ready instance of each controller began to run. It is zero if there is
// none, and for a controller that the spec gives another Lease.
func controllersSince(programs observed.Programs, c v1alpha1.Configuration) (since [2]time.Time) {
	for n, flags := range []map[string]string{c.ControllerManager.Flags, c.Scheduler.Flags} {
		if flags["leader-elect-resource-name"] != "" || flags["leader-elect-resource-namespace"] != "" {
			continue
		}
		for _, i := range programs.Of(controllers[n]) {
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
	ctx, cancel := context.WithTimeout(ctx, visitTimeout*2/3)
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
		lease, err := readLease(ctx, api, name)
		found.Renewals[n] = lease.Renewed
		moving := !last.Renewals[n].IsZero() && lease.Renewed.After(last.Renewals[n])
		recent := lease.Renewed.After(t.controllers[n]) && now.Sub(lease.Renewed) < 2*lease.Term
		if moving || recent || found.Problem != "" {
			continue
		}
		// It was held at the last visit, so the clock of its node may just be behind.
		if last.Problem == "" && lease.Renewed.After(t.controllers[n]) && delay.Sleep(ctx, renewalPatience) {
			if again, _ := readLease(ctx, api, name); again.Renewed.After(lease.Renewed) { // a failure is no renewal
				continue
			}
		}
		found.Problem = name + " runs, but does not hold its Lease"
		found.Lasting = now.Sub(found.Since) > lease.Term+leaderPatience
		if err != nil {
			found.Problem = "the Lease of " + name + " cannot be read"
		} else if now.Sub(found.Since) > renewalPatience {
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

func readLease(ctx context.Context, api API, program string) (admin.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return api.Lease(ctx, program)
}
