package local

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/shard"
)

// Status asks every process at once, and returns within a few seconds whatever their state.
func (p *Plane) Status(ctx context.Context) (*status.Plane, error) {
	o := observe(ctx, p.layout)
	out := &status.Plane{
		Name:       p.layout.Name,
		Namespace:  p.layout.Namespace,
		Version:    p.layout.Record.Version,
		Conditions: o.conditions(plane.Unsupported(p.layout.Spec), p.layout.Generation),
		Shards:     o.shards,
		Move:       cmp.Or(o.report.Move, move.Status(p.layout.Plane, p.layout.Generation, move.Report{})),
		// A stopped plane shows them as its last supervisor left them.
		Certificates: p.layout.Dir.Report().Certificates,
		Encryption:   p.layout.Dir.Report().Encryption,
		Upgrade:      p.layout.Record.Upgrade,
		Processes:    []status.Process{},
	}
	backups := backup.Plan{Plane: p.layout.Plane, Now: time.Now()}
	out.Backups, out.Restore = backups.Status(), cmp.Or(o.report.Restore, restore.Status(p.layout.Record, ""))
	out.Restore.Confirmation = "" // a local plane takes no annotation
	if c := backups.Overdue(); c != nil {
		c.ObservedGeneration = p.layout.Generation
		out.Conditions = append(out.Conditions, *c)
	}
	for _, s := range o.report.Shards {
		if i := slices.Index(p.ShardNames(), s.Name); i >= 0 {
			out.Shards[i].Rollout, out.Shards[i].Healing = new(shardRollout(o.report, s)), s.Healing.Status()
		}
	}
	if p.layout.Ports[kubebin.APIServer] != 0 {
		out.Endpoint = p.layout.URL(kubebin.APIServer)
	}
	for _, process := range p.layout.Processes() {
		if pid, _ := p.layout.Dir.Slot(process.Slot).Holder(); pid != 0 {
			out.Processes = append(out.Processes, status.Process{Name: process.Name, PID: pid})
		}
	}
	return out, context.Cause(ctx)
}

// observation is one look at a local plane.
type observation struct {
	supervised           bool
	quiesced, hibernated bool
	report               layout.Report
	shards               []status.Shard
	// programs says what is wrong with each of layout.Programs, in that order.
	programs []string
}

func observe(ctx context.Context, p *layout.Plane) observation {
	o := observation{shards: make([]status.Shard, len(p.Shards)), programs: make([]string, len(layout.Programs))}
	if o.supervised = p.Dir.Slot(layout.Supervisor).Running(); o.supervised {
		o.report = p.Dir.Report()
	}
	o.quiesced, o.hibernated = p.Quiesced(), p.Spec.Hibernated
	var asked sync.WaitGroup
	for i, s := range p.Shards {
		asked.Go(func() { o.shards[i] = o.observeShard(ctx, p, s) })
	}
	for i, name := range layout.Programs {
		asked.Go(func() {
			if running := p.Dir.Slot(p.SlotOf(name)).Running(); o.quiesced && !running {
				return
			} else if !running {
				o.programs[i] = cmp.Or(o.reported(name).Waiting, name+" is not running")
			} else if err := p.Probe(ctx, name); err != nil {
				o.programs[i] = err.Error()
			}
		})
	}
	asked.Wait()
	return o
}

func (o *observation) observeShard(ctx context.Context, p *layout.Plane, s shard.Shard) status.Shard {
	cluster, err := p.Cluster(s)
	if !s.Managed() {
		out := status.ShardOf(s, nil)
		if err == nil {
			err = cluster.CheckServing(ctx, nil)
		}
		if out.Available = err == nil; err != nil {
			out.Problem = err.Error()
		}
		return out
	}
	// The port of a member that does not run may be a stranger's, so only the others are asked.
	cluster.Members = slices.DeleteFunc(cluster.Members, func(m etcdcluster.Member) bool { return err != nil || !p.Dir.Slot(m.Name).Running() })
	answers := cluster.Observe(ctx)
	var state etcdcluster.State
	for i, name := range s.MemberNames() {
		m := answers.Member(name)
		switch {
		case !p.Record.Shard(s.Name).HasMember(i) && !m.Healthy:
			m.Problem = "is leaving"
		case !p.Dir.Slot(name).Running():
			m.Problem = "is not running"
			if failure := o.reported(name).Failure; failure != "" {
				m.Problem += " (" + failure + ")"
			}
		case err != nil:
			m.Problem = "cannot be asked (" + err.Error() + ")"
		case !m.Healthy:
			m.Problem = cmp.Or(m.Problem, "does not answer")
		}
		state = append(state, m)
	}
	out := status.ShardOf(s, state)
	for i := range out.Members {
		m := &out.Members[i]
		m.PID, _ = p.Dir.Slot(m.Name).Holder()
		m.DataDir = p.Member(s, m.Name).DataDir()
	}
	return out
}

func (o *observation) reported(process string) layout.ProcessReport {
	for _, p := range o.report.Processes {
		if p.Name == process {
			return p
		}
	}
	return layout.ProcessReport{}
}
