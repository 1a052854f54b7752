package sidecar

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestTheLeaderAloneExportsTheForemostKinds(t *testing.T) {
	g, ctx, s := NewWithT(t), t.Context(), testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	put := func(key string, size int) error {
		return s.KV(0, func(kv pb.KVClient) error {
			_, err := kv.Put(ctx, &pb.PutRequest{Key: []byte(key), Value: make([]byte, size-len(key))})
			return err
		})
	}
	for i := 1; i <= 15; i++ {
		g.Expect(put(fmt.Sprintf("/k/example.com/kind%d/a", i), 1000*i)).To(Succeed())
	}
	g.Expect(put("/k/leases/ns/a", 50)).To(Succeed())

	var reads atomic.Int32
	var sidecars []*kindMetrics
	for _, m := range s.Members {
		metrics := newKindMetrics(prometheus.NewRegistry(), m.Name, func() (etcdcluster.Cluster, error) { return s.Cluster, nil },
			func(context.Context) (*record.Record, error) {
				reads.Add(1)
				return &record.Record{KeyPrefix: "k"}, nil
			})
		metrics.meter.Window = 500 * time.Millisecond
		sidecars = append(sidecars, metrics)
	}
	scrape := func(i int) (string, error) {
		text, err := testutil.CollectAndFormat(sidecars[i], expfmt.TypeTextPlain, "shardplane_kind_bytes", "shardplane_kind_objects", "shardplane_kind_writes_per_second")
		return string(text), err
	}
	before := s.AwaitAllHealthy()
	leader := slices.IndexFunc(before, func(m etcdcluster.MemberState) bool { return m.Leader })
	follower := (leader + 1) % 3
	for _, metrics := range sidecars {
		g.Expect(metrics.refresh(ctx)).To(Succeed())
	}
	g.Expect(scrape(follower)).To(BeEmpty())
	g.Expect(scrape(leader)).To(And(
		ContainSubstring(`shardplane_kind_bytes{kind="kind15.example.com",routable="true"} 15000`+"\n"),
		ContainSubstring(`shardplane_kind_bytes{kind="(other)",routable="false"} 15050`+"\n"),
	))
	g.Expect(testutil.CollectAndCount(sidecars[leader])).To(Equal(3 * (topKinds + 1)))
	g.Expect(s.AwaitAllHealthy()).To(HaveEach(HaveField("Revision", before[leader].Revision)), "measuring writes nothing")

	running, stop := context.WithCancel(ctx)
	var all sync.WaitGroup
	defer all.Wait()
	defer stop()
	for _, metrics := range sidecars {
		all.Go(func() { _ = metrics.run(running) })
	}
	g.Eventually(func() (string, error) {
		g.Expect(put("/k/leases/ns/a", 50)).To(Succeed())
		return scrape(leader)
	}, testshard.Patience).Should(MatchRegexp(`writes_per_second{kind="leases.coordination.k8s.io",routable="true"} [1-9]`), "a small kind shows when it is busy")
	g.Expect(reads.Load()).To(BeEquivalentTo(1))

	g.Expect(s.Cluster.MoveLeader(ctx, before[leader], before[follower])).To(Succeed())
	g.Eventually(scrape, testshard.Patience).WithArguments(leader).Should(BeEmpty())
	g.Eventually(scrape, testshard.Patience).WithArguments(follower).Should(ContainSubstring("kind15"))
}
