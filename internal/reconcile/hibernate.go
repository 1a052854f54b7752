package reconcile

import (
	"context"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// followHibernation has the record say that no member is to run once nothing stands against that, and
// wakes the plane once none is left.
func (p *Pass) followHibernation(ctx context.Context) error {
	wanted := p.HCP.Spec.Hibernated
	if !wanted && !p.Record.Hibernated {
		return nil
	}
	// Live, because a shard in memory is founded anew on the strength of it.
	programs, err := p.runtime.Programs(ctx, p.Record, Live)
	if err != nil {
		return err
	}
	h := &conditions.Hibernation{Waking: !wanted}
	p.Facts.Hibernation = h
	switch {
	case !p.Record.Hibernated:
		if h.Waiting = p.keepsAwake(programs); h.Waiting == "" {
			p.Record.Hibernated, h.Waiting = true, "its members to end"
			p.Forget(p.HCP.Namespace)
		}
	case len(programs.Instances) > 0:
		h.Waiting = programs.Instances[0].Name + " to end"
	case !wanted:
		h.Waiting = "its members to start"
		p.wakeUp()
	}
	return nil
}

// keepsAwake names what must end first. A member that is down does not: to stop the rest is no worse than a power cut.
func (p *Pass) keepsAwake(programs observed.Programs) string {
	switch {
	case p.Record.Move != nil || p.Record.Restore != nil:
		return "the move or restore to end"
	case p.Record.Backups.Running != nil:
		return "a backup to end"
	case len(programs.Of(kubebin.APIServer)) > 0:
		return "the apiservers to end"
	}
	for _, s := range p.Facts.Shards {
		built, desired := p.Record.Shard(s.Record.Name), p.plane.Desired(s.Record.Name)
		resizing := built.Shrinking() || built.Replicas != desired.Replicas || built.Storage.Type != desired.Storage.Type
		restarting := len(s.Backlog.Due)+len(s.Backlog.Held) > 0
		// This pass may have changed the record, and a member that is still in memory would lose its data.
		unsettled := !p.fresh(s.Report, *built) || s.Backlog.Misplaced
		if desired.Managed() && (unsettled || built.Phase != record.Formed || resizing || restarting) {
			return "the change to shard " + built.Name + " to end"
		}
	}
	return ""
}

func (p *Pass) wakeUp() {
	for i := range p.Record.Shards {
		if s := &p.Record.Shards[i]; s.Built().InMemory() {
			s.Refound(p.Record.NextIncarnation(p.Now), s.Replicas)
		}
	}
	p.Record.Hibernated, p.Record.Completed = false, false
	if b := &p.Record.Backups; b.Schedule != "" {
		b.Met, b.Missed = p.Now.UTC().Truncate(time.Second), time.Time{}
	}
}

// observeHibernated stands in for observe. It keeps the answers that only status has.
func (p *Pass) observeHibernated() {
	p.Forget(p.HCP.Namespace)
	for _, s := range p.Record.Shards {
		p.Facts.Shards = append(p.Facts.Shards, conditions.Shard{
			Record:   s,
			Workload: p.Record.Workload(s.Built().Names().Workload),
			Defrag:   p.lastStatus(s.Name).Defrag,
		})
	}
	p.Facts.Hibernation = &conditions.Hibernation{}
}
