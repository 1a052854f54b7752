package controller

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/conditions"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// followHibernation has the record say that no member is to run once nothing stands against that, and
// wakes the plane once none is left.
func (p *pass) followHibernation(ctx context.Context) error {
	wanted := p.hcp.Spec.Hibernated
	if !wanted && !p.record.Hibernated {
		return nil
	}
	// Live, because a shard in memory is founded anew on the strength of it.
	pods, err := p.pods(ctx, p.env.Live)
	if err != nil {
		return err
	}
	left := slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	})
	h := &conditions.Hibernation{Waking: !wanted}
	switch p.facts.Hibernation = h; {
	case !p.record.Hibernated:
		if h.Waiting = p.keepsAwake(left); h.Waiting == "" {
			p.record.Hibernated, h.Waiting = true, "its members to end"
			p.stopJobs(p.hcp.Namespace)
		}
	case len(left) > 0:
		h.Waiting = "pod " + left[0].Name + " to end"
	case !wanted:
		h.Waiting = "its members to start"
		p.wake()
	}
	return nil
}

// keepsAwake names what must end first. A member that is down does not: to stop the rest is no worse than a power cut.
func (p *pass) keepsAwake(pods []corev1.Pod) string {
	switch {
	case p.record.Move != nil || p.record.Restore != nil:
		return "the move or restore to end"
	case p.record.Backups.Running != nil:
		return "a backup to end"
	case len(podsOf(pods, kubebin.APIServer)) > 0:
		return "the apiservers to end"
	}
	for _, s := range p.facts.Shards {
		built, desired := p.record.Shard(s.Record.Name), p.plane.Desired(s.Record.Name)
		reshaping := built.Shrinking() || built.Replicas != desired.Replicas || built.Storage.Type != desired.Storage.Type
		if desired.Managed() && (s.Stale || built.Phase != record.Formed || reshaping || len(s.Backlog.Due)+len(s.Backlog.Held) > 0) {
			return "the change to shard " + built.Name + " to end"
		}
	}
	return ""
}

func (p *pass) wake() {
	for i := range p.record.Shards {
		if s := &p.record.Shards[i]; s.Built().InMemory() {
			s.Refound(p.record.NextIncarnation(p.now), s.Replicas)
		}
	}
	p.record.Hibernated, p.record.Completed = false, false
	if b := &p.record.Backups; b.Schedule != "" {
		b.Met, b.Missed = p.now.UTC().Truncate(time.Second), time.Time{}
	}
}

// observeHibernated stands in for observe. It keeps the answers that only status has.
func (p *pass) observeHibernated() {
	p.stopJobs(p.hcp.Namespace)
	for _, s := range p.record.Shards {
		facts := conditions.Shard{Record: s, Workload: p.record.Workload(s.Built().Names().Workload)}
		if i := slices.IndexFunc(p.hcp.Status.Shards, func(had v1alpha1.ShardStatus) bool { return had.Name == s.Name }); i >= 0 {
			facts.Defrag = p.hcp.Status.Shards[i].Defrag
		}
		p.facts.Shards = append(p.facts.Shards, facts)
	}
	p.facts.Hibernation = &conditions.Hibernation{}
}
