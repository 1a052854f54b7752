package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
)

// holds lists what must stay as it is for now. Of two for one component, the later gives the reason.
func (p *Pass) holds(next []record.Workload) (holds []Hold) {
	hold := func(until string, components []string) { holds = append(holds, Hold{until, components}) }
	serving := p.Facts.API.Ready > 0

	// No controller may be ahead of an apiserver, also where the spec names new images for them.
	if p.Record.Upgrade.Phase == v1alpha1.UpgradeAPIServers && !p.plane.Quiesced() {
		hold("the apiservers to be upgraded", controllers)
	}
	// A new apiserver reads every kind whole, which is too much to ask of a shard that is a member short.
	if i := slices.IndexFunc(p.Facts.Shards, func(s conditions.Shard) bool { return rollsOut(s, next) }); serving && i >= 0 {
		hold("the members of shard "+p.Facts.Shards[i].Record.Name+" to restart", servers)
	}
	if m := p.Record.Move; m.SwitchesServers() || m.Undecided() && serving {
		hold("the move of kinds to end", servers)
	}
	if serving && p.awaitsTouch() {
		hold("the objects that were written during a move to be touched", servers)
	}
	switch {
	case p.controllerLeft != "":
		hold(p.controllerLeft+" to end", controllers)
	case p.Record.HoldsControllers():
		hold("a rebuild or a restore to replace the data", controllers)
	}
	return holds
}

// rollsOut reports whether a shard's members are about to be restarted, or are on their way back.
// A rollout that is stuck holds up nothing.
func rollsOut(s conditions.Shard, next []record.Workload) bool {
	changed := slices.ContainsFunc(next, func(w record.Workload) bool {
		return w.Name == s.Workload.Name && w.Stamp() != s.Workload.Stamp()
	})
	switch {
	case !s.Report.Available || !s.Record.Built().Managed():
		return false
	case !s.Report.AllHealthy:
		return s.Report.Starting
	}
	return changed || s.Stale || s.Backlog.InTransit || len(s.Backlog.Due) > 0 && s.Delay.Reason == ""
}

// stopControllers ends them while the record holds them, and tells it once they have ended. It comes
// first, because a shard is rebuilt under a spec that is refused too.
func (p *Pass) stopControllers(ctx context.Context) (err error) {
	if !p.Record.HoldsControllers() {
		return nil
	}
	if p.controllerLeft, err = p.runtime.StopControllers(ctx); err != nil {
		return err
	}
	if p.controllerLeft != "" {
		p.Again(5 * time.Second) // the loss of their node wakes no pass
		return nil
	}
	p.Record.NoteControllersStopped()
	return p.save(ctx)
}
