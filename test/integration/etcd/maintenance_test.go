package etcd

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/test/internal/seed"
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
			leader := leaderOf(s.AwaitAllHealthy())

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
			g.Expect(leaderOf(s.AwaitAllHealthy()) != leader).To(Equal(replicas > 1), "leadership moves if it can")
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
	g.Expect(s.AwaitAllHealthy().NoSpace()).To(BeFalse())
	g.Eventually(put, testshard.Patience, 10*time.Millisecond).WithArguments(t, s, 0, string(make([]byte, 16<<10))).Should(MatchError(ContainSubstring("space exceeded")))
	g.Expect(s.Await(etcdcluster.State.NoSpace).AllHealthy()).To(BeTrue(), "a full shard can still be defragmented and restarted")
}

func TestLookDuringAnElectionFindsTheQuorum(t *testing.T) {
	t.Parallel()
	s := testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	leader := leaderOf(s.AwaitAllHealthy())
	s.Stop(leader)
	NewWithT(t).Expect(s.Cluster.Observe(t.Context())).NotTo(ContainElement(HaveField("Detail", ContainSubstring("leader changed"))))
}

// scans counts the passes that members in this process have made over their data under the lock that writes need.
func scans(g Gomega) uint64 {
	families, err := prometheus.DefaultGatherer.Gather()
	g.Expect(err).NotTo(HaveOccurred())
	i := slices.IndexFunc(families, func(f *dto.MetricFamily) bool { return f.GetName() == "etcd_mvcc_hash_rev_duration_seconds" })
	return families[i].GetMetric()[0].GetHistogram().GetSampleCount()
}

// This one is not parallel, because all members in the process share that count.
func TestALargeShardIsComparedWithoutALock(t *testing.T) {
	g, s, ctx := NewWithT(t), testshard.Formed(t, 3, v1alpha1.PersistentVolume), t.Context()
	before := scans(g)
	g.Expect(s.Cluster.Hashes(ctx, s.AwaitAllHealthy())).To(HaveLen(3))
	g.Expect(scans(g)).To(Equal(before+3), "a small one is scanned")

	marker := bytes.Repeat([]byte("marker"), 100)
	g.Expect(s.KV(0, func(kv pb.KVClient) error {
		_, err := kv.Put(ctx, &pb.PutRequest{Key: []byte("victim"), Value: marker})
		return err
	})).To(Succeed())
	ballast := seed.Keys{Count: 400, Size: 100_000}
	g.Expect(s.Cluster.Call(s.Cluster.Members[0], func(conn *grpc.ClientConn) error { return ballast.Write(ctx, conn) })).To(Succeed())
	g.Expect(s.Cluster.Compact(ctx, s.AwaitAllHealthy(), s.AwaitAllHealthy()[0].Revision-5)).To(Succeed())
	hashes, err := s.Cluster.Hashes(ctx, s.AwaitAllHealthy())
	g.Expect(hashes, err).To(HaveEach(hashes["etcd-s-0"]))

	s.Stop(2)
	database := filepath.Join(s.Members[2].DataDir(), "member", "snap", "db")
	data, err := os.ReadFile(database)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(database, bytes.ReplaceAll(data, marker, bytes.ToUpper(marker)), 0o600)).To(Succeed())
	s.Start(2)
	hashes, err = s.Cluster.Hashes(ctx, s.AwaitAllHealthy())
	g.Expect(hashes, err).To(And(HaveKeyWithValue("etcd-s-1", hashes["etcd-s-0"]), Not(HaveKeyWithValue("etcd-s-2", hashes["etcd-s-0"]))))
	g.Expect(scans(g)).To(Equal(before + 3))
}
