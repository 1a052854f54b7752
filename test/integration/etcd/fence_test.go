package etcd

import (
	"testing"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router/guard"
)

// movers act on a pair whose source has the ballot too.
type movers struct {
	pair
	ballot fence.Ballot
	source fence.Source
}

func newMovers(t *testing.T) movers {
	p := newPair(t)
	p.write(p.from, etcdcluster.Put(record.IdentityKey, []byte(`{"incarnation":{"token":"first"}}`), 0))
	return movers{p, fence.Ballot{Conn: p.from, Layout: 2, Arbiter: "first"}, fence.Source{Conn: p.from, Layout: 2}}
}

// next is a mover that is about to raise the fence.
func (m movers) next() (fence.Hold, fence.Ticket) {
	state, err := m.ballot.Read(m.ctx)
	m.Expect(err).NotTo(HaveOccurred())
	term, err := m.ballot.Claim(m.ctx, state)
	m.Expect(err).NotTo(HaveOccurred())
	hold, err := m.source.Hold(m.ctx)
	m.Expect(err).NotTo(HaveOccurred())
	ticket, err := term.Open(m.ctx)
	m.Expect(err).NotTo(HaveOccurred())
	return hold, ticket
}

func (m movers) fenced() bool {
	answer, err := pb.NewKVClient(m.from).Range(m.ctx, guard.Read())
	m.Expect(err).NotTo(HaveOccurred())
	return guard.Parse(answer).Closes([]byte("/r/a/x"), 0)
}

var committed = fence.Verdict{Committed: true, Cut: record.Cut{"to": {Start: 1, End: 2}}}

func TestAFenceIsLiftedOnlyWhenNoCommitCanFollow(t *testing.T) {
	m := newMovers(t)
	hold, stale := m.next()
	m.Expect(hold.Raise(m.ctx, m.ranges)).Error().NotTo(HaveOccurred())
	m.Expect(m.source.Lift(m.ctx, m.ballot)).To(Succeed())
	m.Expect(m.fenced()).To(BeTrue())

	m.Eventually(func() (bool, error) {
		err := m.source.Lift(m.ctx, m.ballot)
		return m.fenced(), err
	}, 10*fence.Deadline).Should(BeFalse())
	m.Expect(stale.Commit(m.ctx, committed)).To(MatchError(fence.ErrOvertaken))

	hold, ticket := m.next()
	m.Expect(hold.Raise(m.ctx, m.ranges)).Error().NotTo(HaveOccurred())
	m.Expect(ticket.Commit(m.ctx, committed)).To(Succeed())
	m.Expect(m.ballot.GiveUp(m.ctx, "too late")).To(Succeed())
	m.Expect(m.source.Lift(m.ctx, m.ballot)).To(Succeed())
	m.Expect(m.source.Release(m.ctx, true)).To(Succeed())
	m.Expect(m.fenced()).To(BeTrue())
	m.Expect(m.ballot.Read(m.ctx)).To(HaveField("Verdict", &committed))
}

func TestAMoverThatWakesLateRaisesNoFence(t *testing.T) {
	m := newMovers(t)
	overtaken, ticket := m.next()
	last, _ := m.next()
	m.Expect(overtaken.Raise(m.ctx, m.ranges)).Error().To(MatchError(fence.ErrOvertaken))
	m.Expect(ticket.Commit(m.ctx, committed)).To(MatchError(fence.ErrOvertaken))

	m.Expect(m.ballot.GiveUp(m.ctx, "it rained")).To(Succeed())
	m.Expect(m.source.Release(m.ctx, false)).To(Succeed())
	m.Expect(last.Raise(m.ctx, m.ranges)).Error().To(MatchError(fence.ErrOvertaken))
	m.Expect(m.fenced()).To(BeFalse())
}

func TestTheDestinationsDecideOnceTheBallotIsLost(t *testing.T) {
	m := newMovers(t)
	_, ticket := m.next()
	m.write(m.from, etcdcluster.Put(record.IdentityKey, []byte(`{"incarnation":{"token":"rebuilt"}}`), 0))
	m.Expect(ticket.Commit(m.ctx, committed)).To(MatchError(fence.ErrOvertaken))
	m.Expect(m.ballot.Read(m.ctx)).To(And(HaveField("Lost", true), HaveField("Holds()", true)))

	shut := fence.Destination{Conn: m.to, Layout: 2, Name: "to"}
	m.Expect(shut.Shut(m.ctx, "lost")).To(HaveField("Committed", false))
	m.Expect(shut.Open(m.ctx, committed.Cut, nil)).To(MatchError(fence.ErrShut))
	m.Expect(shut.Force(m.ctx, committed.Cut, nil)).To(Succeed())
	m.Expect(shut.Shut(m.ctx, "lost")).To(Equal(committed))
}
