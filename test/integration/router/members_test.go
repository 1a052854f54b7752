package router

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/internal/router/guard"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

// raft drops what is proposed while leadership passes, and tells only those who asked the leader.
func TestNoWriteFailsWhileLeadershipMovesAndMembersStop(t *testing.T) {
	r, s := emptyRig(t), testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	routed := router.Shard{Name: "s", Identity: new(s.Plane.Record.Identity(s.Record()))}
	for _, m := range s.Cluster.Members {
		routed.Endpoints = append(routed.Endpoints, m.ClientURL)
	}
	r.tls = s.Members[0].Client
	r.start(router.Config{Shards: []router.Shard{routed}})
	watch := r.api.Watch(r.ctx, widgets, clientv3.WithPrefix())

	var written atomic.Int64
	var done atomic.Bool
	var writers sync.WaitGroup
	for range 16 {
		writers.Go(func() {
			for !done.Load() {
				if err := <-r.begin(fmt.Sprint(widgets, written.Add(1)), ""); err != nil {
					t.Errorf("a write failed: %v", err)
					return
				}
			}
		})
	}
	for i := range 9 {
		state := s.AwaitAllHealthy()
		successor, _ := state.Successor()
		for _, m := range state {
			if m.Leader {
				r.Expect(s.Cluster.MoveLeader(r.ctx, m, successor)).To(Succeed())
			}
		}
		time.Sleep(300 * time.Millisecond)
		if i%3 != 0 {
			continue
		}
		leaving := state[i/3]
		r.Expect(s.Cluster.Call(leaving.Member, func(conn *grpc.ClientConn) error { return guard.AnnounceLeaving(r.ctx, conn, leaving.ID) })).To(Succeed())
		time.Sleep(time.Second)
		s.Stop(i / 3)
		s.Start(i / 3)
		s.AwaitAllHealthy()
		// Its lease would outlast the next member's turn.
		r.Eventually(s.KV).WithArguments(i/3, func(kv pb.KVClient) error {
			_, err := kv.DeleteRange(r.ctx, &pb.DeleteRangeRequest{Key: []byte(guard.Folder), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(guard.Folder))})
			return err
		}).Should(Succeed())
	}
	done.Store(true)
	writers.Wait()
	t.Logf("%d writes, of which %v were sent again", written.Load(), r.metric("repeats_total"))
	r.Expect(r.metric("repeats_total")).To(BeNumerically(">", 0), "no write met a change")
	r.Expect(r.revisions(watch, int(written.Load()))).To(HaveLen(int(written.Load())))
}
