package supervisor

import (
	"cmp"
	"context"
	"slices"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/support/component"
)

// Programs includes a process that is wanted and has yet to start, as a pod that is pending would be.
func (s *supervisor) Programs(_ context.Context, rec *record.Record, _ reconcile.Source) (programs observed.Programs, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.units() {
		if u.desired == nil || u.run == nil && !u.role.wanted(u.desired) || u == s.front || u.workload == router.Name {
			continue
		}
		instance := u.instance()
		programs.Instances = append(programs.Instances, instance)
		takesTraffic := instance.ServerSet == rec.ServerSet()
		if instance.Program == kubebin.APIServer && instance.Serves() && takesTraffic && u != s.next {
			programs.ReadyServers++
			programs.UpdatedServers++
		}
	}
	return programs, nil
}

// instance needs the supervisor's mu.
func (u *unit) instance() observed.Instance {
	instance := observed.Instance{Name: u.slot, Program: u.workload}
	if u.workload == kubebin.APIServer {
		instance.ServerSet = u.desired.Record.ServerSet()
	}
	if u.failure != "" {
		instance.Trouble = "cannot run: " + u.failure
	}
	want := u.desired
	if r := u.run; r != nil {
		want = r.began
		instance.ID, instance.Since = r.id(), r.since
		instance.Ready, instance.Started, instance.Stopping = u.serves(), r.ready, r.stopping
	}
	instance.Routed = want.Routed
	instance.Version, instance.Keys = want.release.Version, want.templates[u.workload].keys
	return instance
}

// applied describes each workload as package component would a StatefulSet or a Deployment. The caller holds mu.
func (s *supervisor) applied(shards []conditions.Shard, held map[string]string) (a observed.Applied) {
	want := s.desired
	add := func(status component.Status, replicas int32) {
		a.Components = append(a.Components, status)
		a.Workloads = append(a.Workloads, observed.Workload{Program: status.Name, Replicas: replicas, Keys: want.templates[status.Name].keys})
	}
	for _, sh := range want.ManagedShards() {
		quorum := slices.ContainsFunc(shards, func(f conditions.Shard) bool { return f.Record.Name == sh.Name && f.Report.Available })
		add(s.unitsOf(sh).status(sh, quorum), sh.Replicas)
	}
	for _, u := range s.programs() {
		if want.Quiesced() {
			a.Components = append(a.Components, component.Status{Name: u.workload, Ready: u.run == nil, Settled: u.run == nil})
		} else {
			add(s.programStatus(u, held[u.workload]), 1)
		}
	}
	for _, u := range s.units() {
		if u.desired == want.other || u == s.mover {
			a.MoveTrouble = cmp.Or(a.MoveTrouble, u.failure)
		}
	}
	return a
}

func (s *supervisor) programStatus(u *unit, heldFor string) component.Status {
	status := component.Status{Name: u.workload, Ready: u.serves()}
	isServer, newest := u.workload == kubebin.APIServer, u
	if isServer && s.next != nil {
		newest = s.next
	}
	switch {
	case newest.failure != "":
		status.Reason, status.Message = component.ProgressDeadlineExceeded, newest.failure
	case !newest.serves():
		status.Message = newest.whyUnready()
		status.Ready = status.Ready || !isServer && u.restarting // a pod's successor would start beside it
	case u.outdated() && heldFor != "":
		status.Message = "waits for " + heldFor
	case u.outdated():
		status.Message = "is to be restarted"
	case isServer && s.former != nil:
		status.Message = "its predecessor has yet to end"
	default:
		status.Settled = true
	}
	return status
}

// failure is that of any process which the plane needs to serve, or is empty.
func (s *supervisor) failure() (first string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.desired == nil {
		return ""
	}
	for _, sh := range s.desired.ManagedShards() {
		for i, u := range s.unitsOf(sh).units {
			if s.desired.Built(sh).HasMember(i) { // however the others end, they are meant to
				first = cmp.Or(first, u.failure)
			}
		}
	}
	for _, u := range append(s.routerUnits(), s.programs()...) {
		first = cmp.Or(first, u.failure)
	}
	return first
}
