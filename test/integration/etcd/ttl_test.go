package etcd

import (
	"testing"
	"time"
	_ "unsafe" // for the link to etcd's variable

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

// checkpointInterval is five minutes, and etcd has no setting for it.
//
//go:linkname checkpointInterval go.etcd.io/etcd/server/v3/lease.defaultLeaseCheckpointInterval
var checkpointInterval time.Duration

func init() { checkpointInterval = time.Second }

func TestALeaseKeepsItsAge(t *testing.T) {
	t.Parallel()
	const granted, aged = 3600, 3590
	// A new leader adds an election's time, and what has passed since the last checkpoint.
	const slack = 5
	g, s, ctx := NewWithT(t), testshard.Formed(t, 3, v1alpha1.PersistentVolume), t.Context()
	const id = 7
	call := func(use func(pb.LeaseClient) error) error {
		return s.Cluster.Call(s.Cluster.Members[1], func(conn *grpc.ClientConn) error { return use(pb.NewLeaseClient(conn)) })
	}
	left := func() (seconds int64) {
		g.Eventually(call, testshard.Patience).WithArguments(func(leases pb.LeaseClient) error {
			answer, err := leases.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: id})
			seconds = answer.GetTTL()
			return err
		}).Should(Succeed())
		return seconds
	}
	g.Expect(call(func(leases pb.LeaseClient) error {
		_, err := leases.LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: id, TTL: granted})
		return err
	})).To(Succeed())
	g.Eventually(left, testshard.Patience, time.Second).Should(BeNumerically("<=", aged))

	stopAll := func() {
		for i := range s.Members {
			s.Stop(i)
		}
	}
	for _, change := range []struct {
		name string
		make func()
	}{
		{"a change of leader", func() {
			state := s.AwaitAllHealthy()
			successor, _ := state.Successor()
			for _, m := range state {
				if m.Leader {
					g.Expect(s.Cluster.MoveLeader(ctx, m, successor)).To(Succeed())
				}
			}
		}},
		{"a restart of all members", func() {
			stopAll()
			for i := range s.Members {
				s.Start(i)
			}
		}},
		{"a rebuild", func() {
			stopAll()
			rebuild(t, s, 1, 1)
		}},
	} {
		before := left()
		change.make()
		s.AwaitAllHealthy()
		g.Expect(left()).To(And(BeNumerically(">", 0), BeNumerically("<=", before+slack)), change.name)
	}
}
