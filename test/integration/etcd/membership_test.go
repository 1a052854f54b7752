// Package etcd tests founding, joining, restarts and defragmentation on real etcd members.
package etcd

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func put(t *testing.T, s *testshard.Shard, via int, key string) error {
	return s.KV(via, func(kv pb.KVClient) error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := kv.Put(ctx, &pb.PutRequest{Key: []byte(key)})
		return err
	})
}

func count(t *testing.T, s *testshard.Shard, via int, from, to string) (n int64) {
	t.Helper()
	NewWithT(t).Expect(s.KV(via, func(kv pb.KVClient) error {
		resp, err := kv.Range(t.Context(), &pb.RangeRequest{Key: []byte(from), RangeEnd: []byte(to), CountOnly: true})
		n = resp.GetCount()
		return err
	})).To(Succeed())
	return n
}

func promote(t *testing.T, s *testshard.Shard, i int) {
	t.Helper()
	NewWithT(t).Eventually(member.Promote, testshard.Patience, 200*time.Millisecond).WithArguments(t.Context(), s.Cluster, s.Members[i].Name).Should(Succeed())
}

func TestFoundersFormOneClusterInAnyOrder(t *testing.T) {
	for _, ip := range []string{"127.0.0.1", "::1"} {
		t.Run(ip, func(t *testing.T) {
			t.Parallel()
			g, s := NewWithT(t), testshard.New(t, ip, 3, v1alpha1.PersistentVolume)
			g.Expect(os.Mkdir(filepath.Join(s.Members[2].Volume, "lost+found"), 0o700)).To(Succeed())
			g.Expect(s.Start(2)).To(Equal(member.Found))
			g.Expect(s.Start(0)).To(Equal(member.Found))
			state := s.Await(func(state etcdcluster.State) bool { return len(state.Healthy()) == 2 })
			g.Expect(state[0].Revision).To(Equal(s.Record().Incarnation.StartRevision))
			g.Expect(put(t, s, 0, "early")).To(Succeed())

			g.Expect(s.Start(1)).To(Equal(member.Found))
			state = s.AwaitAllHealthy()
			g.Expect(count(t, s, 1, "early", "")).To(BeEquivalentTo(1))
			want := s.Plane.Record.Identity(s.Record())
			g.Expect(s.Cluster.CheckServing(t.Context(), &want)).To(Succeed())
			g.Expect(state.Identity().Incarnation).To(Equal(s.Record().Incarnation))
			want.Kinds = []string{"pods"}
			g.Expect(s.Cluster.CheckServing(t.Context(), &want)).To(MatchError(etcdcluster.ErrWrongShard))
		})
	}
}

func TestFounderThatIsTooLateJoins(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.New(t, "127.0.0.1", 3, v1alpha1.PersistentVolume)
	s.Start(1)
	s.Start(2)
	s.Await(etcdcluster.State.Available)
	s.Record().Phase = record.Formed
	g.Expect(s.Start(0)).To(Equal(member.Join))
	promote(t, s, 0)
	s.AwaitAllHealthy()
}

func TestFounderThatLostItsVolumeJoins(t *testing.T) {
	g, s := NewWithT(t), testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	s.Record().Phase = record.Founding
	s.Wipe(0)
	s.Await(func(state etcdcluster.State) bool { return len(state.Healthy()) == 2 })
	g.Expect(s.Start(0)).To(Equal(member.Join))
}

func TestEmptiedMemberRejoinsAsALearner(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	g.Expect(put(t, s, 0, "kept")).To(Succeed())
	before := s.AwaitAllHealthy()[0]

	s.Stop(0)
	g.Expect(s.Start(0)).To(Equal(member.Restart))
	g.Expect(s.AwaitAllHealthy()[0].ID).To(Equal(before.ID))

	// A database without its log is no member's data, but it is not thrown away.
	s.Stop(0)
	g.Expect(os.RemoveAll(filepath.Join(s.Members[0].DataDir(), "member", "wal"))).To(Succeed())
	// The first try stands for a pod that died between being added and starting.
	g.Eventually(s.Prepare, testshard.Patience, 200*time.Millisecond).WithArguments(0).Should(Equal(member.Join))
	g.Expect(s.Start(0)).To(Equal(member.Join))
	g.Expect(filepath.Glob(s.Members[0].DataDir() + ".set-aside-*/member/snap/db")).To(HaveLen(1))
	learning := s.Await(func(state etcdcluster.State) bool { return state[0].Answers })
	g.Expect(learning[0].Learner).To(BeTrue())
	g.Expect(learning.CanSpare(s.Members[1].Name)).To(BeFalse())

	promote(t, s, 0)
	after := s.AwaitAllHealthy()[0]
	g.Expect(after.ID).NotTo(Equal(before.ID))
	g.Expect(after.ClusterID).To(Equal(before.ClusterID))
	g.Expect(count(t, s, 0, "kept", "")).To(BeEquivalentTo(1))
}

func TestTwoEmptiedMembersStartNoSecondHistory(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 3, v1alpha1.EmptyDir)
	s.Wipe(0)
	s.Wipe(1)
	s.Await(func(state etcdcluster.State) bool { return !state.Available() })
	for i := range 2 {
		g.Expect(s.Prepare(i)).Error().To(MatchError(ContainSubstring("can only join the others, which have no quorum")))
		g.Expect(s.Members[i].DataDir()).NotTo(BeAnExistingFile())
	}
}

func TestOnlyVolumeIsNeverStartedEmpty(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 1, v1alpha1.PersistentVolume)
	s.Wipe(0)
	g.Expect(s.Prepare(0)).Error().To(MatchError(member.ErrDataLost))
	g.Expect(s.Members[0].DataDir()).NotTo(BeAnExistingFile())
}

func TestSingleMemoryMemberFoundsAHigherHistory(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 1, v1alpha1.EmptyDir)
	// The record stays as it is, as when the operator is away.
	for range 2 {
		g.Expect(put(t, s, 0, "gone")).To(Succeed())
		before := s.AwaitAllHealthy()[0]
		s.Wipe(0)
		g.Expect(s.Start(0)).To(Equal(member.Refound))
		after := s.AwaitAllHealthy()[0]
		g.Expect(after.Revision).To(BeNumerically(">", before.Revision))
		g.Expect(after.ClusterID).NotTo(Equal(before.ClusterID))
		g.Expect(count(t, s, 0, "gone", "")).To(BeZero())
		g.Eventually(s.KV).WithArguments(0, func(kv pb.KVClient) error {
			_, err := kv.Range(t.Context(), &pb.RangeRequest{Key: []byte("gone"), Revision: before.Revision})
			return err
		}).Should(MatchError(ContainSubstring("compacted")), "watchers are told to list again")
	}
}

func TestUnmanagedShardServesAUserThatIsKeptToItsPrefix(t *testing.T) {
	t.Parallel()
	g, s, ctx := NewWithT(t), testshard.Formed(t, 1, v1alpha1.PersistentVolume), t.Context()
	g.Expect(s.Cluster.Call(s.Cluster.Members[0], func(conn *grpc.ClientConn) error {
		auth, noPassword := pb.NewAuthClient(conn), &authpb.UserAddOptions{NoPassword: true}
		g.Expect(auth.UserAdd(ctx, &pb.AuthUserAddRequest{Name: "etcd-client", Options: noPassword})).Error().To(Succeed())
		g.Expect(auth.UserAdd(ctx, &pb.AuthUserAddRequest{Name: "root", Options: noPassword})).Error().To(Succeed())
		g.Expect(auth.UserGrantRole(ctx, &pb.AuthUserGrantRoleRequest{User: "root", Role: "root"})).Error().To(Succeed())
		_, err := auth.AuthEnable(ctx, &pb.AuthEnableRequest{})
		return err
	})).To(Succeed())
	tls, err := s.PKI.APIServer(s.Plane).Etcd.ClientTLS()
	g.Expect(err).NotTo(HaveOccurred())
	apiserver := etcdcluster.Cluster{Members: s.Cluster.Members, TLS: tls}
	g.Expect(apiserver.CheckServing(ctx, &record.Identity{})).To(MatchError(ContainSubstring("permission denied")))
	g.Expect(apiserver.CheckServing(ctx, nil)).To(Succeed())
	s.Stop(0)
	g.Expect(apiserver.CheckServing(ctx, nil)).NotTo(Succeed())
}
