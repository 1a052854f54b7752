package etcd

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

// hold halts the shard, and returns what a member that does not run then says.
func hold(t *testing.T, s *testshard.Shard, waiter *member.Waiter, i int) member.Disk {
	t.Helper()
	g := NewWithT(t)
	s.Record().Halt(record.Requested, v1alpha1.RecoverFromNewest, time.Now())
	g.Expect(prepare(t, s, waiter, i)).Error().To(MatchError(ContainSubstring("is halted")))
	disk, err := waiter.Disk(s.Members[i].Volume)
	g.Expect(disk, err).To(HaveField("Halted", true))
	return disk
}

func prepare(t *testing.T, s *testshard.Shard, waiter *member.Waiter, i int) (member.Start, error) {
	return waiter.Prepare(t.Context(), s.Members[i], filepath.Join(t.TempDir(), "config"), func(context.Context) (*record.Record, error) { return s.Plane.Record, nil })
}

// rebuild has one member found an incarnation with another's data, or its own, and the others join.
func rebuild(t *testing.T, s *testshard.Shard, founder, source int) {
	t.Helper()
	g, built := NewWithT(t), s.Record()
	var waiter member.Waiter
	order := record.Order{
		Ticket: hold(t, s, &waiter, founder).Ticket, Founder: s.Members[founder].Name, Source: s.Members[source].Name,
		Incarnation: s.Plane.Record.NextIncarnation(time.Now()),
	}
	built.Phase, built.Rebuild.Order = record.Rebuilding, order
	g.Expect(prepare(t, s, &member.Waiter{}, founder)).Error().To(MatchError(ContainSubstring("is being rebuilt")), "an order is for one wait")
	g.Expect(prepare(t, s, &waiter, founder)).To(Equal(member.Rebuild))
	s.Stop(source)
	g.Expect(s.Start(founder)).To(Equal(member.Restart))
	g.Expect(s.Await(etcdcluster.State.Available)[founder].Revision).To(Equal(order.Incarnation.StartRevision))

	built.Phase, built.Incarnation, built.Rebuild = record.Formed, order.Incarnation, record.Rebuild{}
	built.Rebuilt = true
	g.Expect(os.RemoveAll(filepath.Join(s.Members[(founder+2)%3].DataDir(), "identity.json"))).To(Succeed(), "data without a label is not taken for new")
	for _, i := range []int{(founder + 1) % 3, (founder + 2) % 3} {
		g.Expect(s.Start(i)).To(Equal(member.Join))
	}
	for i := range 3 {
		promote(t, s, i)
	}
	hashes, err := s.Cluster.Hashes(t.Context(), s.AwaitAllHealthy())
	g.Expect(hashes, err).To(HaveEach(hashes[s.Members[0].Name]))
}

func TestARebuildKeepsWhatOnlyTheLogHas(t *testing.T) {
	t.Parallel()
	g, s, ctx := NewWithT(t), testshard.Formed(t, 3, v1alpha1.PersistentVolume), t.Context()
	s.Stop(1)
	database := filepath.Join(s.Members[1].DataDir(), "member", "snap", "db")
	early, err := os.ReadFile(database)
	g.Expect(err).NotTo(HaveOccurred())
	s.Start(1)
	before := s.AwaitAllHealthy()[1]

	g.Expect(s.Cluster.Call(before.Member, func(conn *grpc.ClientConn) error {
		kv, alarms := pb.NewKVClient(conn), pb.NewMaintenanceClient(conn)
		lease, err := pb.NewLeaseClient(conn).LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: 3600})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(alarms.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE, MemberID: 7})).Error().To(Succeed())
		g.Expect(put(t, s, 1, "key/refused")).To(MatchError(ContainSubstring("space exceeded")))
		g.Expect(s.Cluster.Disarm(ctx, before.Member, s.Await(etcdcluster.State.NoSpace).Alarms(pb.AlarmType_NOSPACE))).To(Succeed())
		leased, err := kv.Put(ctx, &pb.PutRequest{Key: []byte("key/leased"), Lease: lease.ID})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(kv.Txn(ctx, &pb.TxnRequest{
			Compare: []*pb.Compare{{Key: []byte("key/leased"), Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: leased.Header.Revision}}},
			Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte("key/swapped")}}}},
		})).To(HaveField("Succeeded", true))
		_, err = alarms.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_CORRUPT})
		return err
	})).To(Succeed())
	for i := range 3 {
		s.Stop(i)
	}
	g.Expect(os.WriteFile(database, early, 0o600)).To(Succeed())

	rebuild(t, s, 1, 1)
	g.Expect(count(t, s, 0, "key/", "key0")).To(BeEquivalentTo(2))
	g.Expect(count(t, s, 2, "key/swapped", "")).To(BeEquivalentTo(1))
	g.Expect(s.KV(0, func(kv pb.KVClient) error {
		_, err := kv.Range(ctx, &pb.RangeRequest{Key: []byte("key"), Revision: before.Revision})
		return err
	})).To(MatchError(ContainSubstring("compacted")), "watchers are told to list again")
	for _, m := range s.Members {
		g.Expect(filepath.Glob(m.DataDir()+".set-aside-*/member/snap/db")).To(HaveLen(1), "nothing is destroyed")
	}
}

func TestARebuildCopiesFromASurvivorThatRuns(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 3, v1alpha1.EmptyDir)
	g.Expect(put(t, s, 2, "kept")).To(Succeed())
	s.Wipe(0)
	s.Wipe(1)
	rebuild(t, s, 0, 2)
	g.Expect(count(t, s, 1, "kept", "")).To(BeEquivalentTo(1))
}

func TestACensusNamesTheLargestKinds(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 1, v1alpha1.PersistentVolume)
	for key, kibibytes := range map[string]int{
		"/k/minions/a": 300, "/k/minions/b": 100, "/k/example.com/widgets/ns/a": 200, "/k/services/specs/ns/a": 1, "/other/a": 100, "loose": 50,
	} {
		g.Expect(s.KV(0, func(kv pb.KVClient) error {
			_, err := kv.Put(t.Context(), &pb.PutRequest{Key: []byte(key), Value: make([]byte, kibibytes<<10)})
			return err
		})).To(Succeed())
	}
	kinds, err := stats.Take(t.Context(), s.Cluster, s.Cluster.Members[0], "k")
	g.Expect(kinds.Largest(5), err).To(Equal(`nodes (400 KiB in 2 objects), widgets.example.com (200 KiB in 1 object), ` +
		`keys under "/other/" (100 KiB in 1 object), the key "loose" (50 KiB in 1 object), services (1.0 KiB in 1 object)`))
}
