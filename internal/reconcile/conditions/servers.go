package conditions

import (
	"cmp"
	"slices"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/support/component"
)

func noAPIServer(f Facts) *Problem {
	if f.API.Ready > 0 {
		return nil
	}
	if down := eachShard(shardDown)(f); down != nil && f.Shards[0].managed() {
		return problemf("APIServerUnavailable", "kube-apiserver cannot start until every shard serves; %s", down.Message)
	}
	if f.API.Trouble != "" {
		return &Problem{Reason: "APIServerUnavailable", Message: f.API.Trouble}
	}
	return &Problem{Reason: "APIServerUnavailable", Message: "no kube-apiserver is ready yet"}
}

// firstStart holds Available back until the plane is complete. Once it has been, an API that
// serves is enough.
func firstStart(f Facts) *Problem {
	if f.completed() {
		return nil
	}
	if problem := firstComponent(f, "Starting", func(c component.Status) bool { return !c.Ready }); problem != nil {
		return problem
	}
	if !f.API.Report.Configured {
		return problemf("Starting", "the hosted API is not configured yet: %s", cmp.Or(f.API.Report.Problem, "the spec is not being acted on"))
	}
	return nil
}

func unsettled(f Facts) *Problem {
	return firstComponent(f, "RollingOut", func(c component.Status) bool {
		// A shard that rests short of its template is not on its way anywhere.
		return !c.Settled && !slices.ContainsFunc(f.Shards, func(s Shard) bool {
			return s.Workload.Name == c.Name && memberAway(s) == nil && (held(s) != nil || changeBlocked(s) != nil)
		})
	})
}

func firstComponent(f Facts, reason string, objects func(component.Status) bool) *Problem {
	for _, c := range f.Components {
		if objects(c) {
			return problemf(reason, "%s: %s", c.Name, c.Message)
		}
	}
	return nil
}

func apiServerFailing(f Facts) *Problem {
	report := f.API.Report
	switch {
	case report.Unreachable != "":
		return problemf(ReasonShardUnavailable, "kube-apiserver cannot reach the unmanaged shards %s; their kinds are not served", report.Unreachable)
	case f.API.Trouble != "":
		return &Problem{Reason: "APIServerFailing", Message: f.API.Trouble}
	}
	return nil
}

func componentDown(f Facts) *Problem {
	if !f.completed() || eachShard(memberStarting)(f) != nil || f.Record.Move.SwitchesServers() {
		return nil
	}
	stopped := f.Record.HoldsControllers() || f.Record.Move != nil && f.Record.Move.Restore
	return firstComponent(f, "ComponentUnavailable", func(c component.Status) bool {
		controller := c.Name == kubebin.ControllerManager || c.Name == kubebin.Scheduler
		return !c.Ready && (!controller || !stopped)
	})
}

// componentStuck is for new pods that never get ready while the old ones serve on.
func componentStuck(f Facts) *Problem {
	return firstComponent(f, "ComponentUnavailable", func(c component.Status) bool { return c.Reason == component.ProgressDeadlineExceeded })
}

// reconnecting lasts from the end of a shard's outage until every apiserver has been seen to read its kinds.
func reconnecting(f Facts) *Problem {
	api := f.API
	if api.Ready == 0 || api.Returned.IsZero() || api.Report.Reconnected.Equal(api.Returned) && !api.Stale && api.Report.Unserved == "" {
		return nil
	}
	return problemf("Reconnecting", "a shard is back, and the apiservers have yet to read all its kinds; no action needed")
}

func kindsUnserved(f Facts) *Problem {
	if f.API.Ready == 0 || f.API.Report.Unserved == "" || eachShard(shardDown)(f) != nil {
		return nil
	}
	return problemf(ReasonShardUnavailable, "%s; it has a quorum again, and an apiserver takes up to two minutes to dial it", f.API.Report.Unserved)
}

func awaitingLeader(f Facts) *Problem {
	leaders := f.API.Report.Leaders
	switch {
	case f.Quiesced || f.API.Ready == 0 || leaders.Lasting && !f.API.Stale:
		return nil
	case f.API.Stale:
		return problemf("AwaitingLeader", "the controllers' Leases are being checked")
	case leaders.Problem != "":
		return &Problem{Reason: "AwaitingLeader", Message: leaders.Problem}
	}
	return nil
}

func notLeading(f Facts) *Problem {
	leaders := f.API.Report.Leaders
	if f.Quiesced || f.API.Ready == 0 || f.API.Stale || !leaders.Lasting {
		return nil
	}
	return problemf(ReasonNotLeading, "%s; it does no work until that Lease can be written", leaders.Problem)
}
