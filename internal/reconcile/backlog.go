package reconcile

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/rollout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// backlog returns what is left to do on the members.
func (t shardTask) backlog(members observed.Members) observed.Backlog {
	b := observed.Backlog{
		Change:      t.change(members),
		Misplaced:   misplaced(members),
		Tidying:     len(members.Unused) > 0,
		Expanding:   slices.ContainsFunc(members.List, func(m observed.Member) bool { return m.Expanding }),
		StorageHeld: t.desired != nil && t.desired.Storage.Type != t.shard.Storage.Type && t.shard.Holds(0),
	}
	for _, p := range t.processes(members) {
		switch {
		case p.Leaving:
		case p.InTransit:
			b.InTransit = true
		case p.Due():
			b.Due = append(b.Due, p.Name)
		case p.Outdated || p.Replace:
			b.Held = append(b.Held, p.Name)
		}
	}
	return b
}

// processes describes the members as package rollout needs them.
func (t shardTask) processes(members observed.Members) []rollout.Process {
	processes := make([]rollout.Process, len(members.List))
	for i, m := range members.List {
		p := rollout.Process{InTransit: true}
		if m.Present() {
			p = t.process(members, i)
		}
		p.Name, p.Leaving = m.Name, !t.built.HasMember(i)
		if m.Pinned {
			p.Held, p.Idle = true, false
		}
		processes[i] = p
	}
	return processes
}

func (t shardTask) process(members observed.Members, ordinal int) rollout.Process {
	m := members.List[ordinal]
	// The founder of a rebuild takes writes before its runtime says that it runs.
	order := t.built.Rebuild.Order
	starting := m.Name == order.Founder && time.Since(order.Incarnation.Since) < holdLimit
	// On a volume that goes with the instance, the data of an etcd that has run may be the last copy.
	atStake := m.Doomed || m.Ephemeral && (m.HasCrashed || starting)
	// A single member is about to get the company in which a restart costs nothing. A founder moves without it.
	misfounded := t.built.Phase == record.Founding && m.Misplaced
	growing := t.desired != nil && t.built.Replicas == 1 && t.wantedMembers(members) > 1 && !misfounded
	cutOff := m.Created.Before(credentials.CutOff(t.record.Trust, t.shard))
	p := rollout.Process{
		Instance: m.Instance,
		Outdated: m.Outdated,
		Replace:  members.Current && m.MustReplace,
		Held:     m.Running && t.shard.Holds(ordinal) || m.Ready && growing,
		Unready:  !m.Ready,
		Full:     t.full[ordinal],
		Idle:     !m.Running && !atStake,
		CutOff:   cutOff && !m.Doomed && !m.Ephemeral,
		Blank:    t.built.Phase == record.Founding || m.Unbound,
		Quota:    cmp.Or(members.Quota, t.built.QuotaBytes),
	}
	if p.Replace && !p.Blank {
		p.Blocked = members.NoNewVolumes
	}
	return p
}
