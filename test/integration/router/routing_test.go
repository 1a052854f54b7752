package router

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/apiserver/pkg/storage/etcd3"

	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/support/shard"
)

func TestEachKeyGoesToItsShard(t *testing.T) {
	t.Parallel()
	r := emptyRig(t)
	r.main, r.custom = newMember(t, shard.Default, nil), newMember(t, "group", []string{"*.example.com"})
	named := newMember(t, "named", []string{"gears.example.com", "secrets", "services"})
	r.start(router.Config{Shards: []router.Shard{r.main.shard, r.custom.shard, named.shard}})
	homes := map[*member][]string{
		r.main:   {"example.com.au/gears/a", "pods/a/b", "secrets.example.com/keys/a", "services/endpoints/a/b"},
		r.custom: {"example.com/gears-old/a", "example.com/gearsets/a", "example.com/widgets/a"},
		named:    {"example.com/gears/a", "ranges/servicenodeports", "secrets/a/b", "services/specs/a/b"},
	}
	for m, keys := range homes {
		for i := range keys {
			keys[i] = "/registry/" + keys[i]
			r.create(keys[i], "12345")
		}
		r.Expect(r.keys(m)).To(Equal(keys))
	}
	r.Expect(r.metric("written_bytes_total", "named", "gears.example.com")).To(BeEquivalentTo(5))
	r.Expect(r.metric("requests_total", "group", "put", "OK")).To(BeEquivalentTo(3))

	// kube-apiserver reads a kind's revision at its bare key.
	for range 10 {
		r.Expect(named.Put(r.ctx, "elsewhere", "")).Error().NotTo(HaveOccurred())
	}
	revision := r.create("/registry/example.com/gears/b", "")
	r.Expect(r.api.Kubernetes.Get(r.ctx, "/registry/example.com/gears", kubernetes.GetOptions{})).To(HaveField("Revision", revision))
	r.Expect(r.api.Count(r.ctx, "/registry/example.com/gears/", kubernetes.CountOptions{})).To(BeEquivalentTo(2))
	r.Expect(r.api.Count(r.ctx, "/registry/example.com/", kubernetes.CountOptions{})).Error().To(MatchError(ContainSubstring("more than one shard")))

	across := r.api.Txn(r.ctx).If(clientv3.Compare(clientv3.ModRevision("/registry/pods/a"), "=", 0)).Then(clientv3.OpPut(widgets+"b", ""))
	r.Expect(across.Commit()).Error().To(MatchError(ContainSubstring("must compare one key")))
}

func TestAFullShardRefusesWritesAndNoOtherDoes(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *embed.Config) { c.QuotaBackendBytes = 2 << 20 })
	first, n := r.create(widgets+"first", ""), 0
	r.Eventually(func() error {
		n++
		return <-r.begin(widgets+strings.Repeat("a", n), strings.Repeat("x", 300<<10))
	}).Should(MatchError(rpctypes.ErrNoSpace))
	r.create("/registry/pods/a/b", "")
	r.Expect(r.api.Kubernetes.Get(r.ctx, widgets+"first", kubernetes.GetOptions{})).To(HaveField("KV.ModRevision", first))
	r.Expect(r.api.OptimisticDelete(r.ctx, widgets+"first", first, kubernetes.DeleteOptions{})).To(HaveField("Succeeded", true))
}

func TestALeaseEndsOnTimeWhereverItIsUsed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	lease, err := r.api.Grant(r.ctx, 3600)
	r.Expect(err).NotTo(HaveOccurred())
	use := func(m *member, key string) {
		r.Expect(r.api.OptimisticPut(r.ctx, key, nil, 0, kubernetes.PutOptions{LeaseID: lease.ID})).To(HaveField("Succeeded", true))
		r.Expect(m.TimeToLive(r.ctx, lease.ID)).To(HaveField("GrantedTTL", BeNumerically("~", 3590, 10)))
	}
	use(r.main, "/registry/events/a/b")
	use(r.custom, widgets+"a")

	// A shard that has come back empty has lost it, and another router has never heard of it.
	r.Expect(r.main.Revoke(r.ctx, lease.ID)).Error().NotTo(HaveOccurred())
	time.Sleep(1100 * time.Millisecond)
	r.start(router.Config{Shards: []router.Shard{r.main.shard, r.custom.shard}})
	use(r.main, "/registry/events/a/c")
	r.Expect(r.main.TimeToLive(r.ctx, lease.ID)).To(HaveField("GrantedTTL", BeNumerically("<", 3600)))
}

func TestEveryShardIsCompactedByItsOwnRevisions(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var old int64
	for range 50 {
		done, err := r.custom.Put(r.ctx, widgets+"a", "")
		r.Expect(err).NotTo(HaveOccurred())
		old = done.Header.Revision
	}
	var version, revision int64
	round := func() {
		var err error
		version, revision, _, err = etcd3.Compact(r.ctx, r.api.Client, version, revision)
		r.Expect(err).NotTo(HaveOccurred())
	}
	readAt := func(revision int64) error {
		_, err := r.api.Kubernetes.Get(r.ctx, widgets+"a", kubernetes.GetOptions{Revision: revision})
		return err
	}
	round()
	r.Eventually(func() (*clientv3.GetResponse, error) { return r.custom.Get(r.ctx, "compact_rev_key") }).Should(HaveField("Count", BeEquivalentTo(1)))
	r.Expect(readAt(old-1)).To(Succeed(), "history is kept for an interval")
	recent := r.create(widgets+"b", "")
	r.create(widgets+"c", "")
	round()
	r.Eventually(readAt).WithArguments(old).Should(MatchError(rpctypes.ErrCompacted))
	r.Expect(readAt(recent)).To(Succeed())
	r.Expect(r.metric("compactions_total", "default")).To(BeEquivalentTo(1))
}

func TestAnotherPlanesEtcdIsNeverUsed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(widgets+"a", "")
	stranger := newMember(t, "another", nil)
	r.custom.point(stranger.url())
	r.custom.cut()
	r.Eventually(r.metric).WithArguments("shard_up", "custom").Should(BeZero())
	r.Expect(<-r.begin(widgets+"b", "")).To(MatchError(ContainSubstring("shard custom does not serve: its etcd holds generation 1 of shard another")))
	r.Expect(r.keys(stranger)).To(BeEmpty())
}

func TestAShardThatIsDownIsRefusedAtOnceAndServesWhenItReturns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(widgets+"a", "")
	r.custom.setDown(true)
	r.custom.cut()
	r.Eventually(r.metric).WithArguments("shard_up", "custom").Should(BeZero())
	r.Expect(<-r.begin(widgets+"b", "")).To(MatchError(ContainSubstring("shard custom does not serve")))
	r.Eventually(r.begin(widgets+"b", ""), 2*time.Second).Should(Receive(HaveOccurred()))
	r.create("/registry/pods/a/b", "")

	r.custom.setDown(false)
	r.Eventually(func() error { return <-r.begin(widgets+"b", "") }, 2*time.Second).Should(Succeed())
}

func TestARequestForTheDefaultShardWaitsForIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.main.setDown(true)
	r.main.cut()
	r.Eventually(r.metric).WithArguments("shard_up", "default").Should(BeZero())
	result := r.begin("/registry/pods/a/b", "")
	r.Consistently(result, 6*time.Second).ShouldNot(Receive())
	r.main.setDown(false)
	r.Eventually(result).Should(Receive(BeNil()))
}
