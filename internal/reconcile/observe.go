package reconcile

import (
	"context"
	"fmt"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// observe keeps the plane's jobs going, and collects their latest results. It needs only the record.
func (p *Pass) observe(ctx context.Context) error {
	if !p.Record.KeysIssued {
		return nil // so nothing has been started
	}
	if p.Record.Hibernated {
		p.observeHibernated()
		return nil
	}
	// The jobs outlive the pass, which goes on to change its record.
	found := p.Record.Copy()
	shards := make([]conditions.Shard, len(found.Shards))
	var workloads []string
	for i, s := range found.Shards {
		if !s.Built().Managed() {
			continue
		}
		workloads = append(workloads, s.Built().Names().Workload)
		var err error
		if shards[i], err = p.observeShard(ctx, found, s); err != nil {
			return fmt.Errorf("shard %s: %w", s.Name, err)
		}
	}
	p.observeAPI(found, shards)
	for i, s := range found.Shards {
		if !s.Built().Managed() {
			shards[i].Report = unmanagedReport(s, p.Facts.API.Report)
		}
		p.noteRecord(&shards[i], s.Name)
	}
	p.Facts.Shards = shards
	// A move leaves the jobs of former generations behind.
	p.shards.Retain(p.HCP.Namespace, workloads...)
	p.heals.Retain(p.HCP.Namespace, workloads...)
	p.restarts.Retain(p.HCP.Namespace, workloads...)
	return nil
}

func (p *Pass) observeShard(ctx context.Context, found *record.Record, built record.Shard) (facts conditions.Shard, _ error) {
	task := shardTask{
		Reconciler: p.Reconciler,
		runtime:    p.runtime,
		namespace:  p.HCP.Namespace,
		record:     found,
		built:      built,
		shard:      built.Built(),
		subject:    p.subject(built),
		request:    p.HCP.Annotations[v1alpha1.RecoverRequestPrefix+built.Name],
		policy:     heal.PolicyOf(p.HCP.Spec.Healing, p.Pace.HashesSettle),
	}
	if p.plane != nil {
		task.desired = new(p.plane.Desired(built.Name))
		task.shard = built.Actual(*task.desired)
	} else if _, err := p.runtime.Etcd(ctx, task.shard); err != nil {
		return facts, err // without its keys, a healthy shard would seem to be down
	}
	members, err := p.runtime.Members(ctx, found, task.shard, Cached)
	if err != nil {
		return facts, err
	}
	facts.Status, facts.SmallestVolume, facts.Backlog = members.Status, members.SmallestVolume, task.backlog(members)

	key := p.key(task.shard.Names().Workload)
	facts.Healing, _ = p.heals.Result(key)
	p.shards.Keep(key, observeTrigger{task.subject, members.Version, facts.Healing.Steps, task.request, built.Controllers}, task.watch())
	var seen bool
	facts.Report, seen = p.shards.Result(key)
	p.Unseen = p.Unseen || !seen
	task.full = facts.Report.Full

	switch {
	case p.Facts.PausedUntil != "":
		p.heals.Stop(p.HCP.Namespace)
	case facts.Report.Due > 0:
		p.heals.Keep(key, facts.Report.Due, task.heal(facts.Report.Healer))
	}
	if built.Phase == record.Founding {
		p.Again(Recheck) // the wait for a late founder ends by the clock
	}
	if p.plane != nil {
		facts.Delay = p.keepRestarting(key, task, members, facts.Report)
	}
	facts.Defrag = p.answerDefrag(task)
	return facts, nil
}

func (p *Pass) noteRecord(facts *conditions.Shard, name string) {
	facts.Record = *p.Record.Shard(name)
	facts.Workload = p.Record.Workload(facts.Record.Built().Names().Workload)
	facts.Stale = p.plane != nil && facts.Record.Built().Managed() && !p.fresh(facts.Report, facts.Record)
}

func (p *Pass) subject(built record.Shard) observed.Subject {
	applied := p.plane != nil && p.Record.Owner.Generation == p.HCP.Generation
	return observed.Subject{Shape: built.Shape(), SpecGeneration: p.HCP.Generation, Applied: applied}
}

// fresh reports whether an observation is of the shard as it is now meant to be.
func (p *Pass) fresh(report observed.Shard, built record.Shard) bool {
	return report.Subject == p.subject(built) && report.Stamp == p.Record.Workload(built.Built().Names().Workload).Stamp()
}

// lastStatus is what the status said of a shard before this pass.
func (p *Pass) lastStatus(name string) v1alpha1.ShardStatus {
	for _, s := range p.HCP.Status.Shards {
		if s.Name == name {
			return s
		}
	}
	return v1alpha1.ShardStatus{}
}

func unmanagedReport(s record.Shard, api observed.API) observed.Shard {
	switch {
	case api.Reaches(s.Name):
		return observed.Shard{Available: true}
	case api.Reached:
		return observed.Shard{Problem: fmt.Sprintf("kube-apiserver cannot reach it at %v", s.Endpoints)}
	}
	return observed.Shard{Problem: "no apiserver reports on it: " + api.Problem}
}
