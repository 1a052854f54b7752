package router

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/move/copier"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/internal/router/trail"
	"github.com/shardplane/shardplane/support/shard"
)

// move takes the group example.com from the default shard to a new one. The test is its mover.
type move struct {
	*rig
	before, during, after router.Config
	transfers             []keyspace.Transfer
	ballot                fence.Ballot
	// first is the destination's first revision, and events has those of the widgets.
	first  int64
	events clientv3.WatchChan
}

func newMove(t *testing.T) *move {
	t.Parallel()
	m := &move{rig: emptyRig(t)}
	m.main, m.custom = newMember(t, shard.Default, nil), newMember(t, "custom", []string{"*.example.com"})
	m.before = router.Config{KeyPrefix: "/registry", Shards: []router.Shard{m.main.shard}}
	m.after = router.Config{KeyPrefix: "/registry", Shards: []router.Shard{m.main.shard, m.custom.shard}}
	m.during = m.before
	m.during.Move = &router.Move{Layout: 2, Arbiter: "first", Before: m.before.Shards, After: m.after.Shards}
	places := []record.Place{{Name: shard.Default, Generation: 1}, {Name: "custom", Generation: 1, Kinds: m.custom.shard.Kinds}}
	m.transfers = keyspace.Transfers(record.Layout{Places: places[:1]}, record.Layout{Places: places}, "/registry")
	m.ballot = fence.Ballot{Conn: m.main.ActiveConnection(), Layout: 2, Arbiter: "first"}
	for range 100 {
		m.first = m.put(m.custom, "ballast")
	}
	m.Expect(m.custom.Compact(m.ctx, m.first)).Error().NotTo(HaveOccurred())
	m.start(m.before)
	m.events = m.api.Watch(m.ctx, widgets, clientv3.WithPrefix(), clientv3.WithRev(m.create(widgets+"old", "")))
	m.expectEvents("PUT old")
	return m
}

func (m *move) put(at *member, key string) int64 {
	done, err := at.Put(m.ctx, key, "")
	m.Expect(err).NotTo(HaveOccurred())
	return done.Header.Revision
}

// expectEvents takes the next ones, each as its type and name.
func (m *move) expectEvents(want ...string) {
	m.THelper()
	var got []string
	for len(got) < len(want) {
		var response clientv3.WatchResponse
		m.Eventually(m.events).Should(Receive(&response))
		m.Expect(response.Err()).NotTo(HaveOccurred())
		for _, e := range response.Events {
			got = append(got, mvccpb.Event_EventType_name[int32(e.Type)]+" "+string(e.Kv.Key[len(widgets):]))
		}
	}
	m.Expect(got).To(Equal(want))
}

// raise returns the fence's revision.
func (m *move) raise() (fence.Ticket, int64) {
	state, err := m.ballot.Read(m.ctx)
	m.Expect(err).NotTo(HaveOccurred())
	term, err := m.ballot.Claim(m.ctx, state)
	m.Expect(err).NotTo(HaveOccurred())
	hold, err := fence.Source{Conn: m.main.ActiveConnection(), Layout: 2}.Hold(m.ctx)
	m.Expect(err).NotTo(HaveOccurred())
	ticket, err := term.Open(m.ctx)
	m.Expect(err).NotTo(HaveOccurred())
	fenced, err := hold.Raise(m.ctx, m.transfers[0].Ranges)
	m.Expect(err).NotTo(HaveOccurred())
	return ticket, fenced
}

// commit copies the keys, opens the destination, and deletes the source's copy at once.
func (m *move) commit(ticket fence.Ticket, fenced int64) {
	copied := record.Copied{Start: m.first, Sources: map[string]int64{shard.Default: fenced}}
	for _, key := range m.keys(m.main) {
		original, err := etcdcluster.Get(m.ctx, m.main.ActiveConnection(), key)
		m.Expect(err).NotTo(HaveOccurred())
		done, err := pb.NewKVClient(m.custom.ActiveConnection()).Txn(m.ctx, &pb.TxnRequest{Success: []*pb.RequestOp{etcdcluster.Put(key, nil, 0), trail.Note(original)}})
		m.Expect(err).NotTo(HaveOccurred())
		copied.End = done.Header.Revision
	}
	cut := record.Cut{"custom": copied}
	m.Expect(ticket.Commit(m.ctx, fence.Verdict{Committed: true, Cut: cut})).To(Succeed())
	m.Expect(copier.Erase(m.ctx, m.main.ActiveConnection(), m.transfers[0].Ranges)).To(Succeed())
	m.Expect(fence.Destination{Conn: m.custom.ActiveConnection(), Layout: 2, Name: "custom"}.Open(m.ctx, cut, m.transfers)).To(Succeed())
}

func TestRequestsWaitForAMoveAndWatchesGoOn(t *testing.T) {
	m := newMove(t)
	m.router.Configure(m.during)
	m.Eventually(m.router.Status).Should(Equal(router.Status{Layout: 2}))
	listed := m.create(widgets+"last", "")
	ticket, fenced := m.raise()
	held := m.begin(widgets+"held", "")
	m.Consistently(held, 200*time.Millisecond).ShouldNot(Receive())
	m.commit(ticket, fenced)

	m.Eventually(held).Should(Receive(BeNil()))
	m.Expect(m.keys(m.custom)).To(ConsistOf(widgets+"old", widgets+"last", widgets+"held"))
	m.expectEvents("PUT last", "PUT held")
	m.Eventually(m.router.Status).Should(Equal(router.Status{Layout: 2, Done: true}))

	m.router.Configure(m.after)
	m.Expect(m.api.Client.Get(m.ctx, widgets, clientv3.WithPrefix(), clientv3.WithRev(listed))).To(HaveField("Count", int64(2)), "a list goes on from before the move")
	m.Expect(m.api.Client.Get(m.ctx, widgets, clientv3.WithPrefix(), clientv3.WithRev(m.first+1))).Error().To(MatchError(rpctypes.ErrCompacted), "half a copy is never read")
	m.events = m.api.Watch(m.ctx, widgets, clientv3.WithPrefix(), clientv3.WithRev(listed))
	m.expectEvents("PUT last", "PUT held")
}

func TestACopiedKeyKeepsItsRevisionUntilItIsWritten(t *testing.T) {
	m := newMove(t)
	updated, deleted := m.create(widgets+"updated", ""), m.create(widgets+"deleted", "")
	before, err := m.api.List(m.ctx, widgets, kubernetes.ListOptions{})
	m.Expect(err).NotTo(HaveOccurred())
	m.commit(m.raise())
	m.router.Configure(m.after)

	after, err := m.api.List(m.ctx, widgets, kubernetes.ListOptions{})
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(after.Revision).To(BeNumerically(">", m.first))
	m.Expect(after.Kvs).To(HaveLen(3))
	for i, kv := range after.Kvs {
		m.Expect(kv.ModRevision).To(Equal(before.Kvs[i].ModRevision))
		m.Expect(m.api.Get(m.ctx, string(kv.Key), kubernetes.GetOptions{})).To(HaveField("KV.ModRevision", kv.ModRevision))
	}

	update := func(expected int64) (kubernetes.PutResponse, error) {
		return m.api.OptimisticPut(m.ctx, widgets+"updated", []byte("new"), expected, kubernetes.PutOptions{GetOnFailure: true})
	}
	m.Expect(update(updated - 1)).To(And(HaveField("Succeeded", false), HaveField("KV.ModRevision", updated)))
	m.Expect(update(updated)).To(HaveField("Succeeded", true))
	m.Expect(update(updated)).To(And(HaveField("Succeeded", false), HaveField("KV.ModRevision", BeNumerically(">", after.Revision))))
	m.Expect(m.api.OptimisticDelete(m.ctx, widgets+"deleted", deleted, kubernetes.DeleteOptions{GetOnFailure: true})).To(HaveField("Succeeded", true))
	m.expectEvents("PUT updated", "PUT deleted", "PUT updated", "DELETE deleted")

	m.Expect(copier.Erase(m.ctx, m.custom.ActiveConnection(), m.transfers[0].Ranges)).To(Succeed())
	m.Expect(m.api.List(m.ctx, widgets, kubernetes.ListOptions{Revision: after.Revision})).
		To(HaveField("Kvs", ContainElement(HaveField("ModRevision", updated))), "a list outlasts the notes")
}

func TestARouterThatMissesAWholeMoveDoesNoHarm(t *testing.T) {
	m := newMove(t)
	m.main.setDown(true)
	m.put(m.main, widgets+"last")
	m.commit(m.raise())
	m.put(m.custom, widgets+"later")
	m.main.setDown(false)

	held := m.begin(widgets+"held", "")
	m.create("/registry/configmaps/default/stays", "")
	m.Consistently(held, time.Second).ShouldNot(Receive())

	m.router.Configure(m.after)
	m.Eventually(held).Should(Receive(BeNil()))
	t.Log("the deletions at the source are not passed on")
	m.expectEvents("PUT last", "PUT later", "PUT held")
	m.Expect(m.keys(m.main)).To(ConsistOf("/registry/configmaps/default/stays"))
}

func TestRoutersPassAFenceWhoseMoverHasDied(t *testing.T) {
	m := newMove(t)
	m.router.Configure(m.during)
	ticket, _ := m.raise()
	m.Eventually(m.begin(widgets+"held", "")).Should(Receive(BeNil()))
	m.Expect(ticket.Commit(m.ctx, fence.Verdict{Committed: true})).To(MatchError(fence.ErrOvertaken))
	m.Expect(m.main.Delete(m.ctx, widgets+"old")).Error().NotTo(HaveOccurred())
	m.expectEvents("PUT held", "DELETE old")

	ticket, fenced := m.raise()
	held := m.begin(widgets+"again", "")
	m.Consistently(held, 200*time.Millisecond).ShouldNot(Receive(), "the next fence stands")
	m.commit(ticket, fenced)
	m.Eventually(held).Should(Receive(BeNil()))
	m.Expect(m.keys(m.custom)).To(ConsistOf(widgets+"held", widgets+"again"))
}

func TestAFenceStandsWhileItsBallotIsLost(t *testing.T) {
	m := newMove(t)
	m.during.Move.Arbiter = "an earlier incarnation"
	m.router.Configure(m.during)
	m.raise()
	ctx, cancel := context.WithTimeout(m.ctx, 2*fence.Deadline)
	defer cancel()
	m.Expect(m.api.Client.Get(ctx, widgets+"old")).Error().To(MatchError(context.DeadlineExceeded))
}

func TestAHoldKeepsTheRouterFromCompacting(t *testing.T) {
	m := newMove(t)
	source := fence.Source{Conn: m.main.ActiveConnection(), Layout: 2}
	hold, err := source.Hold(m.ctx)
	m.Expect(err).NotTo(HaveOccurred())
	readAfterCompacting := func(key string) error {
		m.Expect(m.api.Compact(m.ctx, m.create(widgets+key, ""))).Error().NotTo(HaveOccurred())
		_, err := m.main.Get(m.ctx, widgets+"old", clientv3.WithRev(hold.Revision))
		return err
	}
	m.Expect(readAfterCompacting("a")).To(Succeed())
	m.Expect(source.Release(m.ctx, false)).To(Succeed())
	m.Expect(readAfterCompacting("b")).To(MatchError(rpctypes.ErrCompacted))
}

func TestRequestsForAnOptionalDestinationThatIsDownAreRefused(t *testing.T) {
	m := newMove(t)
	m.commit(m.raise())
	m.custom.setDown(true)
	m.router.Configure(m.during)
	m.Eventually(m.begin(widgets+"refused", "")).Should(Receive(MatchError(ContainSubstring("shard custom does not serve"))))
}
