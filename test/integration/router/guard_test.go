package router

import (
	"context"
	"encoding/json"
	"sort"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/internal/router/guard"
)

// closeWidgets does so behind the router's back, and returns the lease that keeps them closed.
func (r *rig) closeWidgets(closure string) clientv3.LeaseID {
	lease, err := r.custom.Grant(r.ctx, 600)
	r.Expect(err).NotTo(HaveOccurred())
	closing := r.custom.Txn(r.ctx).Then(clientv3.OpPut(guard.Folder+"test", closure, clientv3.WithLease(lease.ID)), clientv3.OpPut(guard.Key, ""))
	r.Expect(closing.Commit()).Error().NotTo(HaveOccurred())
	return lease.ID
}

func TestNoRequestReachesKeysThatAreClosed(t *testing.T) {
	// The stored form of format 1.
	const closure = `{"format":1,"keys":[{"start":"/registry/example.com/widgets/","end":"/registry/example.com/widgets0"}]}`
	NewWithT(t).Expect(json.Marshal(guard.Rule{Format: guard.Format, Keys: keyspace.Ranges{keyspace.Folder("/registry/example.com/widgets")}})).To(BeEquivalentTo(closure))
	for name, request := range map[string]func(*rig) error{
		"a write": func(r *rig) error { return <-r.begin(widgets+"b", "") },
		"a read": func(r *rig) error {
			_, err := r.api.Kubernetes.Get(r.ctx, widgets+"a", kubernetes.GetOptions{})
			return err
		},
		"a list": func(r *rig) error {
			_, err := r.api.List(r.ctx, widgets, kubernetes.ListOptions{})
			return err
		},
		"a streamed list": func(r *rig) error {
			parts, err := r.api.GetStream(r.ctx, widgets, clientv3.WithPrefix())
			if err == nil {
				_, err = clientv3.GetStreamToGetResponse(parts)
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.create(widgets+"a", "")
			lease, result := r.closeWidgets(closure), make(chan error, 1)
			go func() { result <- request(r) }()
			r.Consistently(result, 500*time.Millisecond).ShouldNot(Receive())
			r.Expect(r.keys(r.custom)).To(HaveLen(1))
			r.create("/registry/example.com/gears/a", "")

			r.Expect(r.custom.Revoke(r.ctx, lease)).Error().NotTo(HaveOccurred())
			r.Eventually(result).Should(Receive(BeNil()))
		})
	}
}

func TestAClosureOfALaterReleaseClosesEverything(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(widgets+"a", "")
	r.closeWidgets(`{"format":2,"keys":[]}`)
	ctx, cancel := context.WithTimeout(r.ctx, 500*time.Millisecond)
	defer cancel()
	r.Expect(r.api.OptimisticPut(ctx, widgets+"b", nil, 0, kubernetes.PutOptions{})).Error().To(MatchError(context.DeadlineExceeded))
	r.Expect(r.keys(r.custom)).To(HaveLen(1))
}

func TestAWriteWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(widgets+"a", "")
	r.custom.holdAnswers()
	result := r.begin(widgets+"b", "")
	r.Eventually(r.keys).WithArguments(r.custom).Should(HaveLen(2))
	// A repeat would now succeed, and bring back what another client has deleted.
	r.Expect(r.custom.Delete(r.ctx, widgets+"b")).Error().NotTo(HaveOccurred())
	r.custom.cut()
	r.Eventually(result).Should(Receive(MatchError(ContainSubstring("Unavailable"))))
	r.Expect(r.keys(r.custom)).To(HaveLen(1))
}

func TestAWriteThatAFrozenMemberHoldsIsAppliedOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(widgets+"a", "")
	r.custom.holdRequests()
	r.Eventually(r.begin(widgets+"b", "")).Should(Receive(BeNil()))
	r.Expect(r.custom.Delete(r.ctx, widgets+"b")).Error().NotTo(HaveOccurred())
	r.custom.release()
	r.Consistently(r.keys, time.Second).WithArguments(r.custom).Should(HaveLen(1))
	r.Expect(r.metric("repeats_total", "custom")).To(BeEquivalentTo(1))
}

func TestALostWriteThatAnotherHasOvertakenGetsTheTrueAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(widgets+"a", "")
	r.custom.holdRequests()
	result := r.begin(widgets+"b", "ours")
	r.Expect(r.custom.Put(r.ctx, widgets+"b", "theirs")).Error().NotTo(HaveOccurred())
	r.Eventually(result).Should(Receive(MatchError(errRefused)))
}

func TestAnUnmanagedShardGetsNoKeyOfOursAndNoRepeat(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.custom.shard.Identity = nil
	r.start(router.Config{Shards: []router.Shard{r.main.shard, r.custom.shard}})
	r.create(widgets+"a", "")
	r.custom.holdRequests()
	result := r.begin(widgets+"b", "")
	r.Consistently(result, 300*time.Millisecond).ShouldNot(Receive())
	r.custom.cut()
	r.Eventually(result).Should(Receive(MatchError(ContainSubstring("Unavailable"))))
	r.create(widgets+"c", "")
	r.Expect(r.custom.Get(r.ctx, guard.Key)).To(HaveField("Kvs", BeEmpty()))
}

func TestAMemberThatIsLeavingServesWhenNoOtherDoes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(widgets+"a", "")
	found, err := r.custom.Get(r.ctx, "any")
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(guard.AnnounceLeaving(r.ctx, r.custom.ActiveConnection(), found.Header.MemberId)).To(Succeed())
	result := r.begin(widgets+"b", "")
	r.Consistently(result, time.Second).ShouldNot(Receive())
	r.Eventually(result).Should(Receive(BeNil()))
}

func TestTheLargestUpdateThatEtcdTakesFitsWithTheGuard(t *testing.T) {
	t.Parallel()
	const key = widgets + "default/large"
	r := newRig(t)
	r.closeWidgets(`{"format":1}`) // so that the guard has a revision
	direct, revision := connect(t, r.custom.url()), r.create(key, "")
	update := func(through *kubernetes.Client, size int, expected int64) (kubernetes.PutResponse, error) {
		return through.OptimisticPut(r.ctx, key, make([]byte, size), expected, kubernetes.PutOptions{GetOnFailure: true})
	}
	size := 1536<<10 - sort.Search(1024, func(less int) bool {
		_, err := update(direct, 1536<<10-less, 1)
		return err == nil
	})
	r.Expect(update(r.api, size, 1)).To(And(HaveField("Succeeded", false), HaveField("KV.ModRevision", revision)))
	r.Expect(update(r.api, size, revision)).To(HaveField("Succeeded", true))
}

func TestTheRoutingKeysOfAMoveKeepTheirFormat(t *testing.T) {
	stored := &pb.RangeResponse{}
	for _, value := range []string{
		`{"format":1,"keys":[{"start":"/a/","end":"/a0"}],"move":2}`,
		`{"format":1,"hold":true}`,
		`{"format":1,"arrival":{"start":100,"end":120,"origins":[{"shard":"default","generation":1,"revision":7,"keys":[{"start":"/a/","end":"/a0"}]}]}}`,
	} {
		stored.Kvs = append(stored.Kvs, &mvccpb.KeyValue{Key: []byte(guard.Folder + "any"), Value: []byte(value)})
	}
	keys := keyspace.Ranges{keyspace.Folder("/a")}
	NewWithT(t).Expect(guard.Parse(stored)).To(Equal(guard.State{
		Closures: []guard.Rule{{Format: 1, Keys: keys, Move: 2}},
		Held:     true,
		Arrival:  &guard.Arrival{Start: 100, End: 120, Origins: []guard.Origin{{Shard: "default", Generation: 1, Revision: 7, Keys: keys}}},
	}))
}
