package controller

import (
	"slices"

	"github.com/shardplane/shardplane/control-plane-operator/internal/conditions"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
)

// membersFirst keeps serving apiservers and their controllers as they are while a shard's members
// restart. A new apiserver reads every kind whole, which is too much to ask of a shard that is a
// member short.
func membersFirst(plan *component.Plan, f conditions.Facts, next []record.Workload) *component.Plan {
	for _, s := range f.Shards {
		if f.API.Ready > 0 && rollsOut(s, next) {
			return plan.Holding("the members of shard "+s.Record.Name+" to restart", kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler)
		}
	}
	return plan
}

// rollsOut reports whether a shard's members are about to be restarted, or are on their way back.
// A rollout that is stuck holds up nothing.
func rollsOut(s conditions.Shard, next []record.Workload) bool {
	changed := slices.ContainsFunc(next, func(w record.Workload) bool { return w.Name == s.Workload.Name && w.Stamp() != s.Workload.Stamp() })
	switch {
	case !s.Report.Available || !s.Record.Built().Managed():
		return false
	case !s.Report.AllHealthy:
		return s.Report.Starting
	}
	return changed || s.Stale || len(s.Backlog.Due) > 0 && s.Delay.Reason == ""
}
