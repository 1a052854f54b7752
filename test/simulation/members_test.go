package simulation

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/shard"
)

// set is one generation of a shard, as a StatefulSet would run it.
type set struct {
	*world
	// shard and template are what was last applied.
	shard    shard.Shard
	template template
	pods     [shard.MaxReplicas]*pod
	claims   [shard.MaxReplicas]*claim
	// changes counts all that a watch would report, and faults those that struck.
	changes, faults int

	// history is the last that took a write. mayLose is true while a fault or a person has excused a loss.
	history *cluster
	mayLose bool
	// downSince is when it ceased to serve.
	downSince time.Time
}

type claim struct {
	id   string
	data *data
	// doomed is true once it has been deleted under its pod, and off since when its node has been.
	doomed bool
	off    time.Time
}

type pod struct {
	ordinal  int
	id       string
	created  time.Time
	template template
	quota    int64
	// claim is nil for a pod that has its data in memory.
	claim  *claim
	memory *data
	// started is true past the init container, whose last word is disk.
	started, ready, stopping, frozen bool
	disk                             member.Disk
	// off is since when its node has been. unplaced says that its volume keeps it from any other.
	off      time.Time
	unplaced bool
}

func (p *pod) data() *data {
	if p.claim != nil {
		return p.claim.data
	}
	return p.memory
}

func (p *pod) setData(d *data) {
	if p.claim != nil {
		p.claim.data = d
	} else {
		p.memory = d
	}
}

func (p *pod) crashes() bool {
	d := p.data()
	return p.started && (d == nil || d.damaged || d.cluster.seats[p.ordinal].ID != d.id)
}

func (p *pod) runs() bool {
	return p != nil && p.started && p.off.IsZero() && !p.frozen && !p.crashes()
}

func (s *set) name(ordinal int) string { return s.shard.Names().Workload + "-" + strconv.Itoa(ordinal) }

func (*set) ordinal(name string) int { return int(name[len(name)-1] - '0') }

func (s *set) built() *record.Shard { return s.record.Generation(s.shard.Name, s.shard.Generation) }

func (s *set) touch() {
	s.changes++
	s.wake()
}

// act lets a member do what it does by itself.
func (s *set) act(i int) {
	p, wanted := s.pods[i], i < int(s.shard.Replicas)
	switch {
	case p == nil && wanted:
		s.create(i)
	case p == nil || !p.off.IsZero() && !p.unplaced:
		return
	case p.stopping || !wanted:
		s.remove(i)
	case p.unplaced:
		return
	case !p.started:
		if before := p.disk.Ticket; !s.prepare(p) && before != "" {
			return
		}
	case !s.promote(p):
		ready := p.runs() && slices.Contains(s.voters(p.data().cluster), p)
		if ready == p.ready {
			return
		}
		p.ready = ready
	}
	s.touch()
}

func (s *set) create(i int) {
	p := &pod{ordinal: i, id: s.newID(), created: time.Now(), template: s.template, quota: s.shard.QuotaBytes}
	if !s.shard.InMemory() {
		if s.claims[i] == nil {
			s.claims[i] = &claim{id: s.newID()}
		}
		p.claim = s.claims[i]
		p.off, p.unplaced = p.claim.off, !p.claim.off.IsZero()
	}
	s.pods[i] = p
}

func (s *set) remove(i int) {
	if c := s.claims[i]; c != nil && c.doomed {
		s.claims[i] = nil
	}
	s.pods[i] = nil
}

// prepare is the init container. It reports whether the member starts.
func (s *set) prepare(p *pod) bool {
	built, d := s.built(), p.data()
	if built == nil {
		return false
	}
	own := member.Own{Name: s.name(p.ordinal), Ticket: p.id, Seated: built.HasMember(p.ordinal)}
	if d != nil {
		removed := d.cluster.seats[p.ordinal].ID != d.id && s.voters(d.cluster) != nil
		own.HasData, own.StartRevision = !removed, d.cluster.identity.Incarnation.StartRevision
	}
	start, err := member.Decide(built, own)
	switch start {
	case member.Found:
		err = s.foundTogether(p)
	case member.Refound:
		s.found(p, s.record.NextIncarnation(time.Now()), 0)
	case member.Rebuild:
		err = s.rebuild(p, built.Rebuild.Order)
	case member.Join:
		err = s.join(p)
	case member.Restart:
	}
	p.started, p.disk = err == nil, member.Disk{}
	if err != nil {
		p.disk = member.Disk{Ticket: p.id, Waiting: err.Error(), Held: errors.As(err, new(member.Held)), Halted: built.Phase == record.Halted}
	}
	if d := p.data(); err != nil && d != nil && d.damaged {
		p.disk.Damage = "it is torn"
	} else if err != nil && d != nil {
		p.disk.HasData, p.disk.Identity, p.disk.Index, p.disk.Revision = true, &d.cluster.identity, uint64(d.applied), d.revision()
	}
	return p.started
}

func (s *set) newCluster(incarnation record.Incarnation) *cluster {
	c := &cluster{identity: s.record.Identity(s.built())}
	c.identity.Incarnation = incarnation
	return c
}

func (s *set) seat(c *cluster, i int, learner bool) uint64 {
	s.serial++
	c.seats[i] = etcdcluster.Seat{ID: s.serial, PeerURL: s.name(i), Learner: learner}
	return s.serial
}

// foundTogether gives all founders of one incarnation the same cluster.
func (s *set) foundTogether(p *pod) error {
	built := s.built()
	c := s.founded[built.Incarnation.Token]
	if c == nil {
		c = s.newCluster(built.Incarnation)
		for i := range int(built.Replicas) {
			s.seat(c, i, false)
		}
		s.founded[built.Incarnation.Token] = c
	}
	if c.seats[p.ordinal].ID == 0 || c.seats[p.ordinal].Learner {
		return s.join(p)
	}
	p.setData(&data{cluster: c, id: c.seats[p.ordinal].ID})
	return nil
}

func (s *set) found(p *pod, incarnation record.Incarnation, applied int) {
	c := s.newCluster(incarnation)
	c.leader, c.committed = p.ordinal, applied
	p.setData(&data{cluster: c, id: s.seat(c, p.ordinal, false), applied: applied})
	s.tell("%s founds a new history with %d writes", s.name(p.ordinal), applied)
}

func (s *set) rebuild(p *pod, order record.Order) error {
	if order.Source == "" {
		s.found(p, order.Incarnation, 0)
		return nil
	}
	source := s.pods[s.ordinal(order.Source)]
	if own := p.data(); source != p && !source.runs() || source == p && (own == nil || own.damaged) {
		return errors.New("the source cannot be read")
	}
	s.found(p, order.Incarnation, source.data().applied)
	return nil
}

func (s *set) join(p *pod) error {
	serving := s.serving()
	if len(serving) != 1 {
		return member.Hold(errNoQuorum)
	}
	c := serving[0]
	s.commit(c, nobody)
	p.setData(&data{cluster: c, id: s.seat(c, p.ordinal, true)})
	return nil
}

// promote gives a learner its vote, but the second only in the company of a third.
func (s *set) promote(p *pod) bool {
	built := s.built()
	if !p.runs() || built == nil || !built.HasMember(p.ordinal) {
		return false
	}
	c := p.data().cluster
	voters := s.voters(c)
	inCompany := len(voters) > 1 || !slices.ContainsFunc(s.pods[:], func(other *pod) bool { return !other.runs() })
	if !c.seats[p.ordinal].Learner || voters == nil || !inCompany {
		return false
	}
	s.commit(c, nobody)
	p.data().applied, c.seats[p.ordinal].Learner = c.committed, false
	return true
}

// describe is what package podruntime would make of the set.
func (s *set) describe(as shard.Shard) observed.Members {
	members := observed.Members{
		Version: strconv.Itoa(s.changes), Template: s.template.hash, Stamp: s.template.stamp, Quota: s.shard.QuotaBytes, Current: true,
	}
	for i, c := range s.claims {
		p := s.pods[i]
		if i < int(as.Replicas) {
			members.List = append(members.List, s.member(as, i))
		}
		members.Leftovers = members.Leftovers || c != nil && i >= int(as.Replicas)
		if c != nil && !c.doomed && (i >= int(as.Replicas) || as.InMemory() && p != nil && !p.stopping && p.claim == nil) {
			members.Unused = append(members.Unused, observed.Volume{Name: s.name(i), ID: c.id})
		}
		if p != nil && p.ready && !p.stopping {
			members.Status.Ready++
		}
	}
	return members
}

func (s *set) member(as shard.Shard, i int) observed.Member {
	m := observed.Member{Name: s.name(i), Trouble: "has no pod"}
	if p := s.pods[i]; p != nil {
		m.Process = heal.Process{Instance: p.id, Since: p.created, Started: p.started, Stopping: p.stopping, Crashing: p.crashes()}
		m.Created, m.UnreadySince, m.Trouble = p.created, p.created, ""
		m.Ready, m.Running, m.HasCrashed = p.ready && !p.stopping, p.started && !p.crashes(), p.crashes()
		m.Updated = !p.stopping && p.template.stamp == s.template.stamp
		m.Outdated = !p.stopping && !m.Updated
		m.Ephemeral, m.Doomed = p.claim == nil, p.claim != nil && p.claim.doomed
		m.Misplaced, m.MustReplace = m.Ephemeral != as.InMemory(), m.Doomed
		if p.off.IsZero() {
			m.Disk = new(p.disk)
			m.Disk.FreeBytes = 1 << 30
		} else {
			m.Stranded, m.StrandedSince, m.Adrift = "is on a node that is off", p.off, !p.unplaced
		}
	}
	m.Volatile = m.Ephemeral || as.InMemory()
	if c := s.claims[i]; c != nil {
		m.Volume, m.Claimed = observed.Volume{Name: s.name(i), ID: c.id}, as.InMemory()
	}
	return m
}
