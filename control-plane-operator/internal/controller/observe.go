package controller

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/apiserver"
	"github.com/shardplane/shardplane/control-plane-operator/internal/conditions"
	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/jobs"
	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/control-plane-operator/internal/tend"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/support/stateful"
)

// hashesSettle outlasts the pause between two restarts of a rollout.
const hashesSettle = 30 * time.Second

// observe keeps the plane's jobs going, and collects their latest results. It needs only the record.
func (p *pass) observe(ctx context.Context) error {
	if !p.record.KeysIssued {
		return nil // so nothing has been started
	}
	if p.record.Hibernated {
		p.observeHibernated()
		return nil
	}
	// The jobs outlive the pass, which goes on to change its record.
	found := p.record.Copy()
	if err := p.observeAPI(ctx, found); err != nil {
		return err
	}
	var shards []conditions.Shard
	var workloads []string
	for _, s := range p.record.Shards {
		workloads = append(workloads, s.Built().Names().Workload)
		var facts conditions.Shard
		if s.Built().Managed() {
			var err error
			if facts, err = p.observeShard(ctx, found, s); err != nil {
				return fmt.Errorf("shard %s: %w", s.Name, err)
			}
		} else {
			facts.Report = unmanagedReport(s, p.facts.API)
		}
		p.noteRecord(&facts, s.Name)
		shards = append(shards, facts)
	}
	p.facts.Shards = shards
	// A move leaves the jobs of former generations behind.
	p.shards.Retain(p.hcp.Namespace, workloads...)
	p.heals.Retain(p.hcp.Namespace, workloads...)
	p.restarts.Retain(p.hcp.Namespace, workloads...)
	return nil
}

func (p *pass) noteRecord(facts *conditions.Shard, name string) {
	facts.Record = *p.record.Shard(name)
	facts.Workload = p.record.Workload(facts.Record.Built().Names().Workload)
	facts.Stale = p.plane != nil && facts.Record.Built().Managed() && !p.fresh(facts.Report, facts.Record)
}

// keys prefers what this pass has just ensured, which the cache may not hold yet.
func (p *pass) keys() credentials.Getter {
	if p.credentials != nil {
		return p.credentials
	}
	return p.store
}

func (p *pass) key(job string) jobs.Key {
	return jobs.Key{Namespace: p.hcp.Namespace, Name: job}
}

func (p *pass) observeShard(ctx context.Context, found *record.Record, s record.Shard) (facts conditions.Shard, err error) {
	target := tend.Shard{
		Env: p.env, Namespace: p.hcp.Namespace, Plane: p.hcp.Name, Generation: p.hcp.Generation, Event: p.eventOn(p.hcp),
		Built: s, Shard: s.Built(), Identity: p.record.Identity(&s), Basis: p.basis(s), Applied: p.applied(),
		Record: found, Recover: p.hcp.Annotations[v1alpha1.RecoverRequestPrefix+s.Name], Policy: heal.PolicyOf(p.hcp.Spec.Healing, hashesSettle),
		Kubeconfig: p.api.Kubeconfig,
	}
	if p.plane != nil {
		target.Desired = new(p.plane.Desired(s.Name))
		target.Shard = s.Shape(*target.Desired)
	}
	target.CutOff = credentials.CutOff(p.record.Trust, target.Shard)
	if target.TLS, err = credentials.RootTLSOnDemand(ctx, p.keys(), target.Shard); err != nil {
		return facts, err
	}
	w, err := tend.ReadWorkload(ctx, p.env.Client, p.hcp.Namespace, target.Shard)
	if err != nil {
		return facts, err
	}
	key, trigger := p.key(target.Shard.Names().Workload), w.Version()+target.Basis
	facts.Healing, _ = p.heals.Result(key)
	p.shards.Keep(key, fmt.Sprint(trigger, facts.Healing.Steps, target.Recover, s.Controllers), target.Watch())
	var seen bool
	facts.Report, seen = p.shards.Result(key)
	p.unseen = p.unseen || !seen
	target.Full = facts.Report.Full
	switch {
	case p.facts.PausedUntil != "":
		p.heals.Stop(p.hcp.Namespace)
	case facts.Report.Due > 0:
		// A spec that is refused is no reason to leave a shard to its faults.
		p.heals.Keep(key, strconv.Itoa(facts.Report.Due), target.Heal(facts.Report.Healer))
	}
	if s.Phase == record.Founding {
		p.again(recheck) // the wait for a late founder ends by the clock
	}
	facts.Status, facts.Backlog, facts.SmallestVolume = w.Status(), target.Backlog(w), w.SmallestVolume()
	if p.plane != nil {
		target.Urgent = p.record.Move.Undecided() && !p.waitsForMove(facts.Report)
		if p.fresh(facts.Report, s) && facts.Report.Shaped() {
			p.restarts.Keep(key, fmt.Sprint(trigger, p.record.Stage(), target.Urgent, facts.Report.AllHealthy, target.Full), target.Restart)
		}
		facts.Delay, _ = p.restarts.Result(key)
	}
	facts.Defrag = p.answerDefrag(target)
	return facts, nil
}

// answerDefrag starts a defragmentation that was asked for, and returns how the latest request stands.
func (p *pass) answerDefrag(target tend.Shard) *v1alpha1.RequestStatus {
	name := target.Shard.Name
	var answered *v1alpha1.RequestStatus
	if i := slices.IndexFunc(p.hcp.Status.Shards, func(s v1alpha1.ShardStatus) bool { return s.Name == name }); i >= 0 {
		answered = p.hcp.Status.Shards[i].Defrag
	}
	request := p.hcp.Annotations[v1alpha1.DefragRequestPrefix+name]
	if request == "" && answered != nil && answered.Phase == v1alpha1.RequestRunning {
		request = answered.Request // the annotation went, but the work goes on
	}
	if request == "" || answered != nil && answered.Request == request && answered.Phase != v1alpha1.RequestRunning {
		return answered
	}
	if result, done := p.defrags.Result(p.key(name)); done && result.Request == request {
		return &result
	}
	if p.facts.PausedUntil != "" && (answered == nil || answered.Request != request) {
		return &v1alpha1.RequestStatus{Request: request, Phase: v1alpha1.RequestFailed, Message: "the plane is paused; remove spec.pausedUntil and ask again"}
	}
	p.defrags.Keep(p.key(name), request, target.Defragment(request))
	return &v1alpha1.RequestStatus{Request: request, Phase: v1alpha1.RequestRunning}
}

func (p *pass) observeAPI(ctx context.Context, found *record.Record) error {
	layouts := []int{p.record.Layout}
	if m := p.record.Move; m.In(v1alpha1.MoveSwitching) {
		layouts = append(layouts, m.Other.Number) // the mover may have switched to them
	}
	var api conditions.API
	for _, layout := range layouts {
		var deployment appsv1.Deployment
		if err := p.env.Client.Get(ctx, client.ObjectKey{Namespace: p.hcp.Namespace, Name: servers.Deployment(layout)}, &deployment); client.IgnoreNotFound(err) != nil {
			return err
		}
		api.Ready += deployment.Status.ReadyReplicas
	}
	listed, err := servers.Pods(ctx, p.env.Client, p.hcp.Namespace, p.record.Layout)
	if err != nil {
		return err
	}
	api.Left = len(listed)
	var pods []*corev1.Pod
	for i := range listed {
		pod := &listed[i]
		if pod.DeletionTimestamp != nil {
			continue
		}
		pods = append(pods, pod)
		if trouble := stateful.Trouble(pod); trouble != "" {
			api.Trouble = pod.Name + " " + trouble
		}
	}

	admin, err := p.keys().Get(ctx, credentials.Admin)
	if err != nil {
		return err
	}
	// The routes of unmanaged shards cannot be edited, so even a spec that is refused has the right ones.
	routes := &plane.Plane{Namespace: p.hcp.Namespace, Shards: shard.FromSpec(&p.hcp.Spec)}
	if p.plane != nil {
		routes.Shards = p.plane.Shards
	}
	p.api = tend.API{Env: p.env, Plane: routes, Kubeconfig: admin[credentials.KubeconfigFile], Pods: tend.ReadyOf(pods), Publish: p.bundles()}
	if p.plane != nil {
		p.api.Guest, p.api.Names = p.guestInput(found), p.plane.ExposedNames()
		api.Basis = p.api.Guest.Basis()
	}
	key := p.key(apiserver.Name)
	p.apis.Keep(key, fmt.Sprint(api.Basis, p.record.Upgrade, p.api.Publish, tend.PodsVersion(pods)), p.api.Visit())
	var seen bool
	api.Report, seen = p.apis.Result(key)
	p.unseen = p.unseen || !seen
	p.facts.API = api
	return nil
}

func unmanagedReport(s record.Shard, api conditions.API) tend.ShardReport {
	switch {
	case api.Report.Reaches(s.Name):
		return tend.ShardReport{Available: true}
	case api.Report.Reached:
		return tend.ShardReport{Problem: fmt.Sprintf("kube-apiserver cannot reach it at %v", s.Endpoints)}
	}
	return tend.ShardReport{Problem: "no apiserver reports on it: " + api.Report.Problem}
}
