package simulation

import (
	"context"
	"errors"
	"slices"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// cluster is one history of a shard. Its log is linear, so a member's copy is a length.
type cluster struct {
	identity record.Identity
	// seats has a zero entry for a member that is not listed.
	seats     [shard.MaxReplicas]etcdcluster.Seat
	leader    int
	committed int
}

// data is a data directory.
type data struct {
	cluster *cluster
	id      uint64
	applied int
	damaged bool
}

func (d *data) revision() int64 {
	return d.cluster.identity.Incarnation.StartRevision + int64(d.applied)
}

// voters returns the members of a cluster that run, if they are a majority.
func (s *set) voters(c *cluster) (running []*pod) {
	var seats int
	for i, seat := range c.seats {
		if seat.ID == 0 || seat.Learner {
			continue
		}
		if seats++; s.pods[i].runs() && s.pods[i].data().cluster == c {
			running = append(running, s.pods[i])
		}
	}
	if len(running) <= seats/2 {
		return nil
	}
	return running
}

// serving returns the histories that take writes. More than one is a breach.
func (s *set) serving() (all []*cluster) {
	for _, p := range s.pods {
		if p.runs() && !slices.Contains(all, p.data().cluster) && s.voters(p.data().cluster) != nil {
			all = append(all, p.data().cluster)
		}
	}
	return all
}

// elect keeps the leader if it can, and else takes the longest log.
func (s *set) elect(c *cluster) *pod {
	voters := s.voters(c)
	longest := slices.MaxFunc(voters, func(a, b *pod) int { return a.data().applied - b.data().applied })
	if old := s.pods[c.leader]; !slices.Contains(voters, old) || old.data().applied < longest.data().applied {
		c.leader = longest.ordinal
	}
	return s.pods[c.leader]
}

// commit puts an entry on a majority. lagging, if it is a third voter's ordinal, does not get it yet.
func (s *set) commit(c *cluster, lagging int) {
	voters, leader := s.voters(c), s.elect(c)
	if leader.data().applied < c.committed {
		s.lose("its leader lacks them")
	}
	c.committed = leader.data().applied + 1
	for _, p := range voters {
		if p == leader || p.ordinal != lagging || len(voters) < shard.MaxReplicas {
			p.data().applied = c.committed
		}
	}
}

const nobody = -1

// etcd is the reconcile.Etcd of a shard, with the members that its caller knows of.
type etcd struct {
	*process
	shard shard.Shard
}

func (e etcd) Observe(ctx context.Context) etcdcluster.State {
	state := make(etcdcluster.State, e.shard.Replicas)
	for i, name := range e.shard.MemberNames() {
		state[i] = etcdcluster.MemberState{Member: etcdcluster.Member{Name: name, PeerURL: name}, Problem: "does not answer"}
	}
	if e.call(ctx, "observe", e.shard.Name) != nil {
		return state
	}
	if s := e.setOf(e.shard); s != nil {
		for i := range state {
			if s.pods[i].runs() {
				s.answer(s.pods[i], &state[i])
			}
		}
	}
	return state
}

func (s *set) answer(p *pod, m *etcdcluster.MemberState) {
	d := p.data()
	c := d.cluster
	m.Answers, m.ID, m.ClusterID = true, d.id, uint64(c.identity.Incarnation.StartRevision)
	m.Learner, m.Problem = c.seats[p.ordinal].Learner, "has no quorum"
	m.DBSize, m.Quota = 1<<20, p.quota
	if !m.Learner && s.voters(c) != nil {
		leader := s.elect(c)
		d.applied = leader.data().applied // the read is linearizable
		m.Quorate, m.Healthy, m.Problem = true, true, ""
		m.Leader, m.Identity = p == leader, &c.identity
		for _, seat := range c.seats {
			if seat.ID != 0 {
				m.Listed = append(m.Listed, seat)
			}
			if seat.ID != 0 && !seat.Learner {
				m.Voters++
			}
		}
	}
	m.Revision, m.AppliedIndex = d.revision(), uint64(d.applied)
}

var errNoQuorum = errors.New("no quorum")

// through returns the cluster that a member would carry a request out in.
func (e etcd) through(ctx context.Context, request string, via etcdcluster.Member) (*set, *cluster, error) {
	if err := e.call(ctx, request, e.shard.Name); err != nil {
		return nil, nil, err
	}
	s := e.setOf(e.shard)
	if s == nil {
		return nil, nil, errNoQuorum
	}
	if p := s.pods[s.ordinal(via.Name)]; p.runs() && s.voters(p.data().cluster) != nil {
		return s, p.data().cluster, nil
	}
	return nil, nil, errNoQuorum
}

func (e etcd) MoveLeader(ctx context.Context, from, to etcdcluster.MemberState) error {
	s, c, err := e.through(ctx, "move the leader", from.Member)
	if err != nil {
		return err
	}
	s.commit(c, nobody)
	c.leader = s.ordinal(to.Name)
	return nil
}

func (e etcd) Remove(ctx context.Context, via etcdcluster.Member, name string, seat etcdcluster.Seat) error {
	s, c, err := e.through(ctx, "remove", via)
	if err != nil {
		return err
	}
	i := s.ordinal(name)
	if c.seats[i].ID != seat.ID {
		return errors.New("member not found")
	}
	s.commit(c, nobody)
	c.seats[i] = etcdcluster.Seat{}
	if s.voters(c) == nil { // etcd's strict check
		c.seats[i] = seat
		return errors.New("unhealthy cluster")
	}
	e.tell("%s is removed", name)
	s.touch()
	return e.reply()
}

func (e etcd) Hashes(ctx context.Context, members etcdcluster.State) (map[string]uint32, error) {
	hashes := map[string]uint32{}
	for _, m := range members {
		hashes[m.Name] = 1
	}
	return hashes, e.call(ctx, "compare", e.shard.Name)
}

func (e etcd) DefragmentAll(ctx context.Context) ([]defrag.Result, error) {
	err := e.call(ctx, "defragment", e.shard.Name)
	if err == nil {
		e.requireLock(ctx, e.shard, "defragmented")
	}
	return nil, err
}

// The model raises no alarm, and has no mover. Package heal's own model has alarms.
var errNotModelled = errors.New("this is not modelled")

func (etcd) Disarm(context.Context, etcdcluster.Member, []etcdcluster.Alarm) error {
	return errNotModelled
}
func (etcd) Compact(context.Context, etcdcluster.State, int64) error         { return errNotModelled }
func (etcd) AddCompactionKey(context.Context, etcdcluster.Member) error      { return errNotModelled }
func (etcd) LargestKinds(context.Context, etcdcluster.Member, string) string { return "" }
func (etcd) Direct() etcdcluster.Cluster                                     { return etcdcluster.Cluster{} }
