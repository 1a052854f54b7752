package etcd

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/move/copier"
	"github.com/shardplane/shardplane/internal/router/guard"
	"github.com/shardplane/shardplane/internal/router/trail"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

// pair is a source and a destination, and the range that is copied between them.
type pair struct {
	*WithT
	ctx      context.Context
	from, to *grpc.ClientConn
	ranges   keyspace.Ranges
}

func connect(t *testing.T, cluster etcdcluster.Cluster) *grpc.ClientConn {
	conn, err := cluster.Reach(t.Context(), nil)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func newPair(t *testing.T) pair {
	plain := func() *grpc.ClientConn {
		return connect(t, etcdcluster.Cluster{Members: []etcdcluster.Member{{ClientURL: testenv.Etcd(t)}}})
	}
	return pair{NewWithT(t), t.Context(), plain(), plain(), keyspace.Union(keyspace.Folder("/r/a"), keyspace.Folder("/r/c"))}
}

func (p pair) write(conn *grpc.ClientConn, ops ...*pb.RequestOp) int64 {
	done, err := pb.NewKVClient(conn).Txn(p.ctx, &pb.TxnRequest{Success: ops})
	p.Expect(err).NotTo(HaveOccurred())
	return done.Header.Revision
}

func (p pair) stream(term int64) *copier.Stream {
	destination, err := copier.Claim(p.ctx, p.to, term)
	p.Expect(err).NotTo(HaveOccurred())
	return &copier.Stream{Name: "s", Source: p.from, To: destination, Ranges: p.ranges, Seeded: 1}
}

// contents has a digest of each value and its lease, so that a failure is readable.
func (p pair) contents(conn *grpc.ClientConn, such func(string) bool) map[string]string {
	got, err := pb.NewKVClient(conn).Range(p.ctx, &pb.RangeRequest{Key: []byte("/"), RangeEnd: []byte("0")}, grpc.MaxCallRecvMsgSize(1<<30))
	p.Expect(err).NotTo(HaveOccurred())
	all := map[string]string{}
	for _, kv := range got.Kvs {
		if such(string(kv.Key)) {
			all[string(kv.Key)] = fmt.Sprintf("%x %d", crc32.ChecksumIEEE(kv.Value), kv.Lease)
		}
	}
	return all
}

func (p pair) expectCopied() {
	p.Expect(p.contents(p.to, func(string) bool { return true })).To(And(Not(BeEmpty()), Equal(p.contents(p.from, p.ranges.Has))))
}

func (p pair) churn(random *rand.Rand, writes int) {
	for range writes {
		key := fmt.Sprintf("/r/%s/%d", []string{"a", "a.example.com", "b", "c"}[random.IntN(4)], random.IntN(400))
		if random.IntN(4) == 0 {
			p.write(p.from, etcdcluster.Delete(key))
		} else {
			p.write(p.from, etcdcluster.Put(key, fmt.Append(nil, random.Uint64()), 0))
		}
	}
}

func TestACopyEndsEqualWhereverItIsCutOff(t *testing.T) {
	p, random := newPair(t), rand.New(rand.NewPCG(1, 0))
	p.churn(random, 2000)
	for term := range int64(40) {
		s := p.stream(term)
		ctx, cut := context.WithTimeout(p.ctx, time.Duration(random.IntN(15_000))*time.Microsecond)
		var copying sync.WaitGroup
		copying.Go(func() {
			if s.Verify(ctx) == nil {
				_ = s.Follow(ctx, nil) // it ends with ctx
			}
		})
		p.churn(random, 100)
		if term%8 == 7 {
			p.Expect(pb.NewKVClient(p.from).Compact(p.ctx, &pb.CompactionRequest{Revision: p.write(p.from, etcdcluster.Put("x", nil, 0))})).Error().NotTo(HaveOccurred())
		}
		copying.Wait()
		cut()
	}
	p.Eventually(func() error { return p.catchUp(p.stream(time.Now().UnixMilli())) }).Should(Succeed(), "a write that was cut off may land late")
	p.expectCopied()
}

func (p pair) catchUp(s *copier.Stream) error {
	if err := s.Verify(p.ctx); err != nil {
		return err
	}
	_, err := s.To.Mark(p.ctx)
	return err
}

func TestTheLargestValuesAndRevisionsAreCopied(t *testing.T) {
	p := newPair(t)
	// As large as an apiserver can create one, whose request names the key twice.
	largest := func(key string) {
		for size := 1536 << 10; ; size -= 8 {
			request := &pb.TxnRequest{Compare: []*pb.Compare{etcdcluster.WrittenAt(key, 0)}, Success: []*pb.RequestOp{etcdcluster.Put(key, make([]byte, size), 0)}}
			if _, err := pb.NewKVClient(p.from).Txn(p.ctx, request); !errors.Is(rpctypes.Error(err), rpctypes.ErrRequestTooLarge) {
				p.Expect(err).NotTo(HaveOccurred())
				return
			}
		}
	}
	lease, err := pb.NewLeaseClient(p.from).LeaseGrant(p.ctx, &pb.LeaseGrantRequest{TTL: 600})
	p.Expect(err).NotTo(HaveOccurred())
	for i := range 1000 {
		p.write(p.from, etcdcluster.Put(fmt.Sprint("/r/a/expiring-", i), nil, lease.ID))
	}
	for i := range 25 {
		largest(fmt.Sprint("/r/a/namespace/large-", i))
	}
	p.Expect(p.catchUp(p.stream(1))).To(Succeed())
	p.expectCopied()
	p.Expect(pb.NewLeaseClient(p.to).LeaseTimeToLive(p.ctx, &pb.LeaseTimeToLiveRequest{ID: lease.ID})).To(HaveField("GrantedTTL", BeNumerically("~", 630, 30)))

	largest("/r/c/namespace/later")
	p.Expect(pb.NewLeaseClient(p.from).LeaseRevoke(p.ctx, &pb.LeaseRevokeRequest{ID: lease.ID})).Error().NotTo(HaveOccurred())
	p.Expect(p.catchUp(p.stream(2))).To(Succeed())
	p.expectCopied()

	p.write(p.from, etcdcluster.Put("/r/a.example.com/stays", nil, 0))
	p.Expect(copier.Erase(p.ctx, p.from, p.ranges)).To(Succeed())
	p.Expect(p.contents(p.from, func(string) bool { return true })).To(And(HaveLen(1), HaveKey("/r/a.example.com/stays")))
}

func TestACopierThatWakesLateWritesNothing(t *testing.T) {
	p := newPair(t)
	p.write(p.from, etcdcluster.Put("/r/a/x", []byte("old"), 0))
	stalled := p.stream(1)
	p.Expect(p.catchUp(p.stream(2))).To(Succeed())
	p.write(p.to, etcdcluster.Put("/r/a/x", []byte("written after the switch"), 0))
	p.write(p.from, etcdcluster.Put("/r/a/x", []byte("stale"), 0))

	p.Expect(stalled.Verify(p.ctx)).To(MatchError(copier.ErrSuperseded))
	p.Expect(copier.Claim(p.ctx, p.to, 1)).Error().To(MatchError(copier.ErrSuperseded))
	p.Expect(etcdcluster.Get(p.ctx, p.to, "/r/a/x")).To(HaveField("Value", BeEquivalentTo("written after the switch")))
}

func TestACopyThatSomethingElseWritesToIsNotSealed(t *testing.T) {
	p := newPair(t)
	p.write(p.from, etcdcluster.Put("/r/a/x", nil, 0))
	s := p.stream(1)
	p.Expect(p.catchUp(s)).To(Succeed())
	p.write(p.to, etcdcluster.Delete("/r/a/x")) // as the end of its lease would
	p.Expect(s.To.Mark(p.ctx)).Error().To(MatchError(ContainSubstring("something else has written")))
	p.Expect(p.catchUp(p.stream(2))).To(Succeed())
	p.expectCopied()
}

func TestEachCopiedKeyIsTouchedOnceAtARevisionOfItsOwn(t *testing.T) {
	p := newPair(t)
	p.churn(rand.New(rand.NewPCG(2, 0)), 1000)
	s := p.stream(1)
	p.Expect(p.catchUp(s)).To(Succeed())
	end, err := s.To.Mark(p.ctx)
	p.Expect(err).NotTo(HaveOccurred())
	oldestFirst := func() []*mvccpb.KeyValue {
		got, err := pb.NewKVClient(p.to).Range(p.ctx, &pb.RangeRequest{Key: []byte("/"), RangeEnd: []byte("0"), SortTarget: pb.RangeRequest_MOD})
		p.Expect(err).NotTo(HaveOccurred())
		return got.Kvs
	}
	versions := map[string]int64{}
	for _, kv := range oldestFirst() {
		versions[string(kv.Key)] = kv.Version
	}
	p.write(p.to, guard.Put("arrival", guard.Rule{Arrival: &guard.Arrival{End: end}}, 0)...)
	for range 2 {
		p.Expect(copier.Touch(p.ctx, p.to)).To(Succeed())
	}
	p.Expect(p.notes(p.to)).To(BeEmpty())
	p.expectCopied()
	for _, kv := range oldestFirst() {
		p.Expect(kv).To(And(HaveField("ModRevision", BeNumerically(">", end)), HaveField("Version", versions[string(kv.Key)]+1)))
		end = kv.ModRevision
	}
}

// notes has the trail, by key.
func (p pair) notes(conn *grpc.ClientConn) map[string]string {
	got, err := pb.NewKVClient(conn).Range(p.ctx, &pb.RangeRequest{Key: []byte(trail.Folder.Start), RangeEnd: []byte(trail.Folder.End)})
	p.Expect(err).NotTo(HaveOccurred())
	all := map[string]string{}
	for _, note := range got.Kvs {
		all[string(note.Key)] = string(note.Value)
	}
	return all
}

func TestTheTrailGoesOnThroughTheNextMove(t *testing.T) {
	first, second := newPair(t), newPair(t)
	outrun := func(conn *grpc.ClientConn, revision int64) {
		for first.write(conn, etcdcluster.Put("ballast", nil, 0)) < revision {
			continue
		}
	}
	kept, rewritten := first.write(first.from, etcdcluster.Put("/r/a/kept", nil, 0)), first.write(first.from, etcdcluster.Put("/r/a/rewritten", nil, 0))
	outrun(first.to, 10)
	s := first.stream(1)
	first.Expect(s.Verify(first.ctx)).To(Succeed())
	end, err := s.To.Mark(first.ctx)
	first.Expect(err).NotTo(HaveOccurred())
	first.write(first.to, guard.Put("arrival", guard.Rule{Arrival: &guard.Arrival{Start: 10, End: end}}, 0)...)
	notes := func(kept, rewritten int64) map[string]string {
		return map[string]string{"shardplane/trail//r/a/kept": fmt.Sprint(kept), "shardplane/trail//r/a/rewritten": fmt.Sprint(rewritten)}
	}
	first.Expect(first.notes(first.to)).To(Equal(notes(kept, rewritten)), "this is the stored format")

	second.from, rewritten = first.to, first.write(first.to, etcdcluster.Put("/r/a/rewritten", []byte("again"), 0))
	outrun(second.to, 50)
	second.Expect(second.catchUp(second.stream(1))).To(Succeed())
	second.Expect(second.notes(second.to)).To(Equal(notes(kept, rewritten)))
}

func TestErasingFindsEveryKeyWhateverTheirNames(t *testing.T) {
	p, random := newPair(t), rand.New(rand.NewPCG(3, 0))
	for range 100 {
		keys := map[string]*pb.RequestOp{}
		for range 100 {
			key := "/r/" + []string{"a/", "b/", "c/"}[random.IntN(3)]
			for range random.IntN(12) {
				key += []string{"\x00", "\xff", "/", "a", "some-long-infix"}[random.IntN(5)]
			}
			keys[key] = etcdcluster.Put(key, nil, 0)
		}
		p.write(p.from, slices.Collect(maps.Values(keys))...)
	}
	p.Expect(p.catchUp(p.stream(1))).To(Succeed())
	p.expectCopied()
	staying := p.contents(p.from, func(key string) bool { return !p.ranges.Has(key) })
	p.Expect(copier.Erase(p.ctx, p.from, p.ranges)).To(Succeed())
	p.Expect(p.contents(p.from, func(string) bool { return true })).To(Equal(staying))
}

func TestALeaseDoesNotEndAtTheDestinationWhileItIsKept(t *testing.T) {
	p := newPair(t)
	lease, err := pb.NewLeaseClient(p.to).LeaseGrant(p.ctx, &pb.LeaseGrantRequest{TTL: 20})
	p.Expect(err).NotTo(HaveOccurred())
	left := func() (*pb.LeaseTimeToLiveResponse, error) {
		return pb.NewLeaseClient(p.to).LeaseTimeToLive(p.ctx, &pb.LeaseTimeToLiveRequest{ID: lease.ID})
	}
	p.Eventually(left, time.Minute).Should(HaveField("TTL", BeNumerically("<", 17)))
	s := p.stream(1)
	go func() { _ = s.To.KeepLeases(p.ctx) }() // it ends with the test
	p.Eventually(left, 10*time.Second).Should(HaveField("TTL", BeNumerically(">=", 17)))
	p.Expect(s.To.Mark(p.ctx)).Error().NotTo(HaveOccurred(), "a renewal takes no revision")
}
