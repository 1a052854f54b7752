package etcd

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/defrag"
	"github.com/shardplane/shardplane/internal/etcdcluster"
	"github.com/shardplane/shardplane/internal/testshard"
)

var thresholds = defrag.Thresholds{MinBytes: 8 << 20, MinFreePercent: 45}

func withRoom(s *testshard.Shard, bytes int64) defrag.Shard {
	return defrag.Shard{Cluster: s.Cluster, Thresholds: thresholds, Room: func(context.Context, etcdcluster.Member) (int64, error) { return bytes, nil }}
}

func leaderOf(state etcdcluster.State) int {
	return slices.IndexFunc(state, func(m etcdcluster.MemberState) bool { return m.Leader })
}

func TestDefragmentationKeepsEveryWrite(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas), func(t *testing.T) {
			t.Parallel()
			g, s := NewWithT(t), testshard.Formed(t, replicas, v1alpha1.PersistentVolume)
			g.Expect(withRoom(s, 1<<30).Next(t.Context())).To(HaveField("Action", defrag.Done))
			s.Fragment(10)
			leader := leaderOf(s.AwaitWhole())

			done, acknowledged := make(chan struct{}), make(chan []string)
			go func() {
				var keys []string
				for i := 0; i < 2000 && !closed(done); i++ {
					if key := fmt.Sprint("w/", i); put(t, s, i%replicas, key) == nil {
						keys = append(keys, key)
					}
				}
				acknowledged <- keys
			}()
			g.Eventually(func() int64 { return count(t, s, 0, "w/", "w0") }, testshard.Patience).Should(BeNumerically(">", 1))
			results, err := withRoom(s, 1<<30).Run(t.Context())
			close(done)
			keys := <-acknowledged

			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(results).To(HaveLen(replicas))
			g.Expect(results).To(HaveEach(And(HaveField("Before", BeNumerically(">", 10<<20)), HaveField("After", BeNumerically("<", 2<<20)))))
			g.Expect(results[replicas-1].Member).To(Equal(s.Members[leader].Name))
			g.Expect(leaderOf(s.AwaitWhole()) != leader).To(Equal(replicas > 1), "leadership moves if it can")
			for i, key := range keys {
				g.Expect(count(t, s, i%replicas, key, "")).To(BeEquivalentTo(1), key)
			}
		})
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestDefragmentationNeedsRoomAndEveryMember(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	s.Fragment(10)
	g.Expect(withRoom(s, 1<<20).Run(t.Context())).Error().To(MatchError(ContainSubstring("has no room for a copy")))
	s.Stop(1)
	s.Await(func(state etcdcluster.State) bool { return len(state.Healthy()) == 2 })
	g.Expect(withRoom(s, 1<<30).Run(t.Context())).Error().To(MatchError("etcd-s-1 does not answer"))
	g.Expect(s.Cluster.Observe(t.Context()).Healthy()).To(HaveEach(HaveField("DBSize", BeNumerically(">", 10<<20))))
}

func TestFullShardIsSeen(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.New(t, "127.0.0.1", 1, v1alpha1.PersistentVolume)
	s.Members[0].QuotaBytes = 64 << 10
	s.Start(0)
	g.Expect(s.AwaitWhole().NoSpace()).To(BeFalse())
	g.Eventually(put, testshard.Patience, 10*time.Millisecond).WithArguments(t, s, 0, string(make([]byte, 16<<10))).Should(MatchError(ContainSubstring("space exceeded")))
	g.Expect(s.Await(etcdcluster.State.NoSpace).Whole()).To(BeTrue(), "a full shard can still be defragmented and restarted")
}

func TestLookDuringAnElectionFindsTheQuorum(t *testing.T) {
	t.Parallel()
	s := testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	leader := leaderOf(s.AwaitWhole())
	s.Stop(leader)
	NewWithT(t).Expect(s.Cluster.Observe(t.Context())).NotTo(ContainElement(HaveField("Detail", ContainSubstring("leader changed"))))
}
