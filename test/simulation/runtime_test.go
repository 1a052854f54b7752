package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/backup/recorder"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/support/shard"
)

var _ reconcile.Runtime = (*process)(nil)

func (p *process) Record(ctx context.Context) (*record.Record, error) {
	if err := p.call(ctx, "read the record", ""); err != nil {
		return nil, err
	}
	return p.record.Copy(), nil
}

func (p *process) Update(ctx context.Context, change func(*record.Record) error) error {
	rec, err := p.Record(ctx)
	if err != nil {
		return err
	}
	read := p.record
	if err := change(rec); err != nil {
		return err
	}
	return p.swap(ctx, read, rec)
}

// swap stores next unless the record is no longer the one that was read.
func (p *process) swap(ctx context.Context, read, next *record.Record) error {
	if err := p.call(ctx, "write the record", ""); err != nil {
		return err
	}
	if p.record != read {
		return record.ErrStale
	}
	p.store(next.Copy())
	return p.reply()
}

func (p *process) SpecGeneration(ctx context.Context) (int64, error) {
	if err := p.call(ctx, "read the spec", ""); err != nil {
		return 0, err
	}
	return p.hcp.Generation, nil
}

func (p *process) Programs(ctx context.Context, rec *record.Record, from reconcile.Source) (programs observed.Programs, _ error) {
	if err := p.read(ctx, from, "list programs", ""); err != nil {
		return programs, err
	}
	for _, d := range p.deployments {
		for _, i := range d.instances {
			programs.Instances = append(programs.Instances, i.Instance)
			if d.program == kubebin.APIServer && d.layout == rec.Layout && i.Serves() {
				programs.ReadyServers++
			}
		}
	}
	for _, s := range p.sets {
		for i, pod := range s.pods {
			if pod != nil {
				programs.Instances = append(programs.Instances, observed.Instance{
					Name: s.name(i), ID: pod.id, Program: s.shard.Names().Workload, Ready: pod.ready, Stopping: pod.stopping, Keys: pod.template.keys,
				})
			}
		}
	}
	return programs, nil
}

func (p *process) Members(ctx context.Context, _ *record.Record, as shard.Shard, from reconcile.Source) (members observed.Members, _ error) {
	for _, name := range as.MemberNames() {
		members.List = append(members.List, observed.Member{Name: name, Trouble: "has no pod"})
	}
	if err := p.read(ctx, from, "list members", as.Name); err != nil {
		return members, err
	}
	s := p.setOf(as)
	if s == nil {
		return members, nil
	}
	if from == reconcile.Live {
		p.faultsSeen[ctx] = s.faults
	}
	return s.describe(as), nil
}

func (p *process) Inspect(ctx context.Context, rec *record.Record, s shard.Shard, from reconcile.Source) (observed.Members, error) {
	return p.Members(ctx, rec, s, from)
}

func (*process) Calm(context.Context, shard.Shard, []string) bool { return false }

func (p *process) Stop(ctx context.Context, as shard.Shard, m observed.Member, how reconcile.StopMode) error {
	if err := p.call(ctx, "stop", m.Name); err != nil {
		return err
	}
	s := p.setOf(as)
	if s == nil || s.pods[s.ordinal(m.Name)] == nil || s.pods[s.ordinal(m.Name)].id != m.Instance {
		return record.ErrStale
	}
	pod := s.pods[s.ordinal(m.Name)]
	p.tell("%s is stopped, in mode %d", m.Name, how)
	p.judgeStop(ctx, s, as, pod, how)
	pod.stopping = true
	if pod.claim != nil && (how == reconcile.Replace || how == reconcile.Discard) {
		pod.claim.doomed = true
	}
	if how == reconcile.Abandon || how == reconcile.Discard {
		s.remove(pod.ordinal)
	}
	s.touch()
	return p.reply()
}

func (p *process) Release(ctx context.Context, v observed.Volume) error {
	if err := p.call(ctx, "release", v.Name); err != nil {
		return err
	}
	for _, s := range p.sets {
		i := s.ordinal(v.Name)
		if c := s.claims[i]; c != nil && c.id == v.ID {
			p.tell("the volume of %s is deleted", v.Name)
			p.judgeRelease(ctx, s)
			if c.doomed = true; s.pods[i] == nil || s.pods[i].claim != c {
				s.claims[i] = nil
			}
			s.touch()
		}
	}
	return p.reply()
}

func (p *process) StopControllers(ctx context.Context) (left string, _ error) {
	if err := p.call(ctx, "stop the controllers", ""); err != nil {
		return "", err
	}
	p.controllersStopped = true
	for _, d := range p.deployments {
		if d.program != kubebin.APIServer && len(d.instances) > 0 {
			left = d.instances[0].Name
		}
	}
	return left, nil
}

func (p *process) StopServers(ctx context.Context, m *record.Move) (left string, _ error) {
	if err := p.call(ctx, "stop the apiservers", ""); err != nil {
		return "", err
	}
	if d := p.deployment(kubebin.APIServer, m.Other.Number); d != nil {
		if d.wanted = false; len(d.instances) > 0 {
			left = d.instances[0].Name
		}
	}
	return left, nil
}

// The model has no moves, and so nothing to ask a router.
func (*process) Router(context.Context, observed.Instance) (router.Status, error) {
	return router.Status{}, errors.ErrUnsupported
}

func (*process) Recorder(context.Context) (recorder.Status, error) {
	return recorder.Status{}, errors.ErrUnsupported
}

func (*process) Hurry(context.Context, observed.Instance) error { return errors.ErrUnsupported }

func (p *process) Route(ctx context.Context, rec *record.Record) error {
	err := p.call(ctx, "route", "")
	if err == nil {
		p.route = rec.Layout
	}
	return err
}

func (p *process) Discard(ctx context.Context, shards []shard.Shard) (string, error) {
	if err := p.call(ctx, "discard", ""); err != nil {
		return "", err
	}
	for _, sh := range shards {
		gone := p.setOf(sh)
		if gone != nil && p.record.Now().Has(record.Place{Name: sh.Name, Generation: sh.Generation}) {
			p.breach("a generation that serves is deleted")
		}
		p.sets = slices.DeleteFunc(p.sets, func(s *set) bool { return s == gone })
	}
	return "", p.reply()
}

func (p *process) Lock(ctx context.Context, s shard.Shard, _ reconcile.Purpose, work func(context.Context) error) error {
	if err := p.call(ctx, "lock", s.Name); err != nil {
		return err
	}
	if holder := p.locks[s.Name]; holder != nil && holder.Err() == nil {
		return errors.New("other maintenance is under way")
	}
	p.writes++
	p.locks[s.Name] = ctx
	err := work(ctx)
	if p.call(ctx, "unlock", s.Name) == nil {
		delete(p.locks, s.Name)
	}
	return err
}

func (p *process) Event(_, reason, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reasons[reason] = true
	p.story = append(p.story, line{time.Now(), "%s: %s", []any{reason, message}})
}

func (p *process) Etcd(_ context.Context, s shard.Shard) (reconcile.Etcd, error) {
	return etcd{p, s}, nil
}

func (p *process) API(ctx context.Context, server observed.Instance) (reconcile.API, error) {
	if err := p.call(ctx, "dial", server.Name); err != nil {
		return nil, err
	}
	if d := p.deployment(kubebin.APIServer, server.ServerSet); d != nil {
		for _, i := range d.instances {
			if i.ID == server.ID && i.Ready {
				return api{p, i}, nil
			}
		}
	}
	return nil, errors.New("connection refused")
}

func (p *process) Secrets() credentials.Store { return secrets{p} }

func (*process) Target() runbook.Target { return "demo -n demo" }
