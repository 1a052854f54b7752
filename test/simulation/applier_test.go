package simulation

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/shard"
)

// applier is the reconcile.Applier of one pass.
type applier struct {
	*process
	pass *reconcile.Pass
	// read is the stored record that the pass's own began as.
	read  *record.Record
	plane *plane.Plane
	keys  *keys
}

func (a *applier) Save(ctx context.Context) error {
	if reflect.DeepEqual(a.pass.Record, a.read.Copy()) {
		return nil
	}
	err := a.swap(ctx, a.read, a.pass.Record)
	if err == nil {
		a.read = a.record
	}
	return err
}

func (a *applier) Resolve() (*plane.Plane, field.ErrorList) {
	return plane.Resolve(a.pass.HCP, a.pass.Record)
}

func (*applier) Addresses(context.Context, *plane.Plane) (record.Addresses, error) {
	return record.Addresses{}, nil
}

func (a *applier) Build(_ context.Context, p *plane.Plane, _ reconcile.Keys) (workloads []record.Workload, _ error) {
	a.plane = p
	add := func(name string, t template) {
		w := p.Record.Workload(name)
		w.TemplateHash = t.hash
		workloads = append(workloads, w)
	}
	for _, s := range p.Running() {
		add(s.Names().Workload, a.memberTemplate(s))
	}
	for _, name := range programs {
		add(name, a.programTemplate(p, name))
	}
	return workloads, nil
}

var programs = []string{kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler}

func (a *applier) template(name, settings, keys string) template {
	w := a.pass.Record.Workload(name)
	w.TemplateHash = settings + " " + keys
	return template{hash: w.TemplateHash, stamp: w.Stamp(), keys: keys}
}

func (a *applier) memberTemplate(s shard.Shard) template {
	name := s.Names().Workload
	keys := a.keys.digest(name, func() []credentials.Item { return credentials.PodDir.Etcd(s).Items })
	return a.template(name, string(s.Storage.Type)+strconv.FormatInt(s.QuotaBytes, 10), keys)
}

func (a *applier) programTemplate(p *plane.Plane, name string) template {
	version, items := p.Record.Versions().Controllers, func() []credentials.Item { return credentials.PodDir.ControllerManager().Items }
	memo := name
	if name == kubebin.APIServer {
		version, items = p.Record.Versions().APIServers, func() []credentials.Item { return credentials.PodDir.APIServer(p).Items }
		memo += strconv.Itoa(p.Record.Layout)
	}
	t := a.template(name, version, a.keys.digest(memo, items))
	t.version = version
	return t
}

func (a *applier) Ensure(ctx context.Context, holds []reconcile.Hold) (applied observed.Applied, _ error) {
	if err := a.call(ctx, "ensure", ""); err != nil {
		return applied, err
	}
	p := a.plane
	for _, sh := range p.Running() {
		s, t := a.setOf(sh), a.memberTemplate(sh)
		if s == nil {
			s = &set{world: a.world}
			a.sets = append(a.sets, s)
		}
		if p.Record.Hibernated {
			sh.Replicas = 0
		}
		if s.template != t || s.shard.Replicas != sh.Replicas {
			s.shard, s.template = sh, t
			a.writes++
			s.touch()
		}
	}
	for _, sh := range p.ManagedShards() {
		s, settled := a.setOf(sh), true
		for _, pod := range s.pods[:s.shard.Replicas] {
			settled = settled && pod != nil && pod.ready && pod.template == s.template
		}
		name := sh.Names().Workload
		applied.Components = append(applied.Components, component.Status{Name: name, Ready: len(s.serving()) > 0, Settled: settled})
		applied.Workloads = append(applied.Workloads, observed.Workload{Program: name, Replicas: s.shard.Replicas, Keys: s.template.keys})
	}
	for _, name := range programs {
		held := slices.ContainsFunc(holds, func(h reconcile.Hold) bool { return slices.Contains(h.Components, name) })
		d, t := a.ensureProgram(p, name, held), a.programTemplate(p, name)
		ready := !d.wanted && len(d.instances) == 0 || slices.ContainsFunc(d.instances, func(i *instance) bool { return i.Serves() })
		settled := ready && !slices.ContainsFunc(d.instances, func(i *instance) bool { return i.stamp != t.stamp || !i.Serves() })
		applied.Components = append(applied.Components, component.Status{Name: name, Ready: ready, Settled: settled})
		if !p.Quiesced() {
			applied.Workloads = append(applied.Workloads, observed.Workload{Program: name, Replicas: 1, Keys: t.keys})
		}
	}
	if p.Record.Move.In(v1alpha1.MoveSwitching) {
		a.ensureProgram(p.Other(), kubebin.APIServer, false)
	}
	a.route = p.Record.Layout
	return applied, a.reply()
}

func (a *applier) ensureProgram(p *plane.Plane, name string, held bool) *deployment {
	var layout int
	if name == kubebin.APIServer {
		layout = p.Record.Layout
	}
	d := a.deployment(name, layout)
	if d == nil {
		d = &deployment{program: name, layout: layout}
		a.deployments = append(a.deployments, d)
	}
	if t := a.programTemplate(p, name); !held && (d.template != t || d.wanted == p.Quiesced()) {
		d.template, d.wanted, d.ring, d.sets = t, !p.Quiesced(), a.keys.Keyring, nil
		for _, s := range p.Shards {
			if name == kubebin.APIServer {
				d.sets = append(d.sets, a.setOf(s))
			}
		}
		a.writes++
	}
	return d
}

func (*applier) Reachable(location.Location) error { return nil }

// Backup takes three seconds.
func (a *applier) Backup(_ context.Context, run *record.BackupRun) (observed.Backup, error) {
	if time.Since(run.Since) < 3*time.Second {
		return observed.Backup{Started: true}, nil
	}
	return observed.Backup{Outcome: &v1alpha1.BackupOutcome{URL: run.Settings.To}}, nil
}

func (a *applier) ConsiderRestore(p *plane.Plane, objection func(location.Location) error) {
	restore.Consider(p, a.pass.HCP.Annotations[v1alpha1.RestoreRequestAnnotation], objection, a.pass.Now)
}

// RestoreSource finds an empty snapshot.
func (a *applier) RestoreSource(_ context.Context, r *record.Restore) (report restore.Report, _ error) {
	if r != nil {
		report.Origin = &record.Origin{Summary: "a snapshot", KeyPrefix: a.pass.Record.KeyPrefix}
	}
	return report, nil
}

func (*applier) RestoreTrouble(context.Context, *record.Restore) string { return "" }
