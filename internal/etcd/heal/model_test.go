package heal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// world is a model of a shard on pods: raft's majorities, etcd's membership, and kubelet. Its
// members start by the real member.Decide.
type world struct {
	*rand.Rand
	now      time.Time
	rec      *record.Record
	volatile bool
	pods     []*pod
	// clusters are by the start revision of their incarnation.
	clusters map[int64]*cluster
	serial   uint64
	// cached is the history that the apiserver answers from, and known the one that the controllers
	// have read since they started. That is nil while they do not run.
	cached, known *cluster
}

type cluster struct {
	incarnation record.Incarnation
	// seats has a zero entry for a member that is not listed.
	seats  []etcdcluster.Seat
	alarms []etcdcluster.Alarm
}

// data is a data directory. Its log holds the serial numbers of writes.
type data struct {
	cluster *cluster
	id      uint64
	log     []uint64
	// damaged stops etcd. odd changes only the hash.
	damaged bool
	odd     uint32
}

type pod struct {
	index    int
	instance string
	since    time.Time
	data     *data
	// started is true past the init container, whose last word is disk.
	started, stopping, frozen bool
	disk                      member.Disk
	// gone is when its node was lost. unplaced says that its volume keeps it from any other.
	gone     time.Time
	unplaced bool
}

func (p *pod) name() string { return fmt.Sprint("m", p.index) }

func (p *pod) runs() bool { return p.started && p.gone.IsZero() && !p.frozen && !p.crashes() }

func (p *pod) sound() bool { return p.data != nil && !p.data.damaged }

func (p *pod) crashes() bool {
	return p.started && (p.data == nil || p.data.damaged || p.data.cluster.seats[p.index].ID != p.data.id)
}

func (w *world) built() *record.Shard { return &w.rec.Shards[0] }

func (w *world) next() uint64 {
	w.serial++
	return w.serial
}

// voters returns those of a cluster that run, if they are a majority.
func (w *world) voters(c *cluster) (running []*pod) {
	var seats int
	for i, seat := range c.seats {
		if seat.ID == 0 || seat.Learner {
			continue
		}
		if seats++; w.pods[i].runs() && w.pods[i].data.cluster == c {
			running = append(running, w.pods[i])
		}
	}
	if len(running) <= seats/2 {
		return nil
	}
	return running
}

func leaderOf(voters []*pod) *pod {
	return slices.MaxFunc(voters, func(a, b *pod) int { return len(a.data.log) - len(b.data.log) })
}

// commit puts an entry on the leader, and on as few others as make a majority.
func (w *world) commit(c *cluster) (entry uint64) {
	voters := w.voters(c)
	entry = w.next()
	leader := leaderOf(voters)
	leader.data.log = append(slices.Clip(leader.data.log), entry)
	lagging := voters[w.IntN(len(voters))]
	for _, p := range voters {
		if p != lagging || len(voters) < 3 {
			p.data.log = leader.data.log
		}
	}
	return entry
}

// serving returns the clusters that take writes.
func (w *world) serving() (all []*cluster) {
	for _, p := range w.pods {
		if p.runs() && !slices.Contains(all, p.data.cluster) && w.voters(p.data.cluster) != nil && len(p.data.cluster.alarms) == 0 {
			all = append(all, p.data.cluster)
		}
	}
	return all
}

// recreate is a new pod, or a new sandbox after a reboot.
func (w *world) recreate(p *pod) {
	*p = pod{index: p.index, instance: fmt.Sprint(w.next()), since: w.now, data: p.data, gone: p.gone, unplaced: !p.gone.IsZero()}
	if w.volatile {
		p.data, p.gone, p.unplaced = nil, time.Time{}, false
	}
}

// act lets a pod do what it does by itself.
func (w *world) act(p *pod) {
	switch {
	case !p.gone.IsZero():
	case p.stopping:
		w.recreate(p)
	case !p.started:
		w.prepare(p)
	case p.runs() && p.data.cluster.seats[p.index].Learner && slices.Contains(w.serving(), p.data.cluster):
		c := p.data.cluster
		if voters := w.voters(c); len(voters) > 1 || !slices.ContainsFunc(w.pods, func(other *pod) bool { return !other.runs() }) {
			w.commit(c)
			p.data.log, p.data.odd, c.seats[p.index].Learner = leaderOf(voters).data.log, leaderOf(voters).data.odd, false
		}
	}
}

// follow lets the apiserver and the controllers catch up, each in its own time.
func (w *world) follow() {
	if serving := w.serving(); len(serving) == 1 && w.IntN(3) == 0 {
		w.cached = serving[0]
	}
	switch held := w.rec.HoldsControllers(); {
	case w.IntN(2) == 0:
	case held:
		w.known = nil
		w.rec.NoteControllersStopped()
	case w.known == nil:
		w.known = w.cached
	}
}

// powerOn brings a pod's node back.
func (w *world) powerOn(p *pod) {
	p.gone = time.Time{}
	w.recreate(p)
}

func (w *world) prepare(p *pod) {
	own := member.Own{Name: p.name(), Ticket: p.instance, Seated: true}
	if d := p.data; d != nil {
		removed := d.cluster.seats[p.index].ID != d.id && w.voters(d.cluster) != nil
		own.HasData, own.StartRevision = !removed, d.cluster.incarnation.StartRevision
	}
	start, err := member.Decide(w.built(), own)
	switch order := w.built().Rebuild.Order; start {
	case member.Refound:
		w.found(p, w.rec.NextIncarnation(w.now), nil)
	case member.Rebuild:
		source := slices.IndexFunc(w.pods, func(other *pod) bool { return other.name() == order.Source })
		switch {
		case source < 0:
			w.found(p, order.Incarnation, nil)
		case source == p.index && p.data != nil && !p.data.damaged, w.pods[source].runs():
			w.found(p, order.Incarnation, w.pods[source].data)
		default:
			err = errors.New("the source cannot be read")
		}
	case member.Join:
		err = w.join(p)
	case member.Found, member.Restart:
	}
	p.started, p.disk = err == nil, member.Disk{}
	if err == nil {
		return
	}
	p.disk = member.Disk{Ticket: p.instance, Held: errors.As(err, new(member.Held)), Halted: w.built().Phase == record.Halted}
	if d := p.data; d != nil && d.damaged {
		p.disk.Damage = "it is torn"
	} else if d != nil {
		identity := w.rec.Identity(w.built())
		identity.Incarnation = d.cluster.incarnation
		p.disk.HasData, p.disk.Identity, p.disk.Index, p.disk.Revision = true, &identity, uint64(len(d.log)), d.revision()
	}
}

func (d *data) revision() int64 { return d.cluster.incarnation.StartRevision + int64(len(d.log)) }

func (w *world) found(p *pod, incarnation record.Incarnation, from *data) {
	c := &cluster{incarnation: incarnation, seats: make([]etcdcluster.Seat, len(w.pods))}
	c.seats[p.index] = etcdcluster.Seat{ID: w.next(), PeerURL: p.name()}
	w.clusters[incarnation.StartRevision] = c
	p.data = &data{cluster: c, id: c.seats[p.index].ID}
	if from != nil {
		p.data.log = from.log
	}
}

func (w *world) join(p *pod) error {
	serving := w.serving()
	if len(serving) != 1 {
		return member.Hold(errors.New("no quorum"))
	}
	c := serving[0]
	w.commit(c)
	for i, seat := range c.seats {
		if i == p.index || seat.ID == 0 {
			c.seats[i] = etcdcluster.Seat{ID: w.next(), PeerURL: w.pods[i].name(), Learner: true}
		}
	}
	p.data = &data{cluster: c, id: c.seats[p.index].ID}
	return nil
}

func (w *world) processes() []Process {
	processes := make([]Process, len(w.pods))
	for i, p := range w.pods {
		processes[i] = Process{Instance: p.instance, Since: p.since, Started: p.started, Stopping: p.stopping, Volatile: w.volatile, Crashing: p.crashes()}
		if p.gone.IsZero() {
			disk := p.disk
			disk.FreeBytes = 1 << 30
			processes[i].Disk = &disk
		} else {
			processes[i].Stranded, processes[i].StrandedSince = "is stranded", p.gone
			processes[i].Adrift = !p.unplaced
		}
	}
	return processes
}

func (w *world) observe() etcdcluster.State {
	state := make(etcdcluster.State, len(w.pods))
	for i, p := range w.pods {
		m := &state[i]
		if m.Name, m.PeerURL = p.name(), p.name(); !p.runs() {
			continue
		}
		c, voters := p.data.cluster, w.voters(p.data.cluster)
		m.Answers, m.ID, m.ClusterID, m.Learner = true, p.data.id, uint64(c.incarnation.StartRevision), c.seats[i].Learner
		m.Revision, m.AppliedIndex, m.Alarms, m.Quota = p.data.revision(), uint64(len(p.data.log)), c.alarms, 1<<30
		if m.Learner || voters == nil {
			continue
		}
		identity := w.rec.Identity(w.built())
		identity.Incarnation = c.incarnation
		m.Quorate, m.Leader, m.Identity = true, p == leaderOf(voters) && w.IntN(2) == 0, &identity
		m.Healthy = len(c.alarms) == 0
		for _, seat := range c.seats {
			if seat.ID != 0 {
				m.Listed = append(m.Listed, seat)
			}
			if seat.ID != 0 && !seat.Learner {
				m.Voters++
			}
		}
	}
	return state
}

// take carries out a step as the runtime and etcd would, with the checks that they make.
func (w *world) take(h *Healer, s Observation, step Step) {
	i := slices.IndexFunc(w.pods, func(p *pod) bool { return p.name() == step.Member })
	var through *cluster
	if quorate := s.State.Quorate(); len(quorate) > 0 && w.voters(w.clusters[int64(quorate[0].ClusterID)]) != nil {
		through = w.clusters[int64(quorate[0].ClusterID)]
	}
	switch step.Action {
	case Update:
		*w.built() = step.Record
	case Restart:
		w.pods[i].stopping = w.pods[i].stopping || w.pods[i].instance == s.Processes[i].Instance
	case Abandon, Discard:
		if step.Action == Discard {
			w.pods[i].data, w.pods[i].gone = nil, time.Time{}
		}
		w.recreate(w.pods[i])
	case Remove:
		if seat, _ := s.State.Seat(step.Member); through != nil && through.seats[i].ID == seat.ID {
			w.commit(through)
			through.seats[i] = etcdcluster.Seat{}
		}
	case Disarm:
		if through != nil {
			through.alarms = nil
		}
	case Compare:
		hashes := map[string]uint32{}
		for i, p := range w.pods {
			if s.State[i].Quorate && !p.runs() {
				hashes = nil
				break
			} else if s.State[i].Quorate {
				hashes[p.name()] = p.data.odd
			}
		}
		h.noteHashes(s, hashes, w.now)
	case StartControllers:
		if w.cached.incarnation.StartRevision >= w.built().Incarnation.StartRevision {
			*w.built() = s.releaseControllers(Finding{}).Record
		}
	case MoveLeader, Reclaim, None:
	}
}
