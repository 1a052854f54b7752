package local_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardplane/shardplane/internal/local/layout"
)

const bloat = 8 << 20

// fragment leaves a shard's files with that many bytes of free pages.
func (p *plane) fragment(shard string) {
	p.t.Helper()
	etcd := p.etcd(shard)
	for i := range 16 {
		p.Expect(etcd.Put(p.ctx(), fmt.Sprint("bloat/", i), strings.Repeat("x", bloat/16))).Error().NotTo(HaveOccurred())
	}
	deleted, err := etcd.Delete(p.ctx(), "bloat/", clientv3.WithPrefix())
	p.Expect(err).NotTo(HaveOccurred())
	last, err := etcd.Put(p.ctx(), "bloat", "") // a compaction keeps the newest revision's tombstones
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(deleted.Deleted).To(BeEquivalentTo(16))
	p.Expect(etcd.Compact(p.ctx(), last.Header.Revision, clientv3.WithCompactPhysical())).Error().NotTo(HaveOccurred())
	p.Eventually(func() []int64 {
		// Pages are counted as free only some commits later.
		p.Expect(etcd.Put(p.ctx(), "bloat", "")).Error().NotTo(HaveOccurred())
		var used []int64
		for _, m := range p.cluster(shard).Observe(p.ctx()) {
			used = append(used, m.DBSizeInUse)
		}
		return used
	}).Should(HaveEach(BeNumerically("<", bloat/4)))
	p.Expect(p.cluster(shard).Observe(p.ctx())).To(HaveEach(HaveField("DBSize", BeNumerically(">", bloat))))
}

func TestShardsShrinkOnRequestAndByThemselves(t *testing.T) {
	p := newPlane(t)
	p.up()
	data := newLedger(p)
	large, small := HaveEach(BeNumerically(">", bloat)), HaveEach(BeNumerically("<", bloat/2))
	sizesInStatus := func(shard int) (sizes []int64) {
		for _, m := range p.status().Shards[shard].Members {
			sizes = append(sizes, m.DBSize)
		}
		return sizes
	}
	const events, leases = 1, 2

	t.Log("a request waits for the shard's lock, then takes the leader last")
	p.fragment("leases")
	unlock, err := layout.Dir(p.dir).LockShard(p.ctx(), "leases", func() {})
	p.Expect(err).NotTo(HaveOccurred())
	_, stderr, err := p.try("defrag", "--shard", "leases", "--timeout=1s")
	p.Expect(err).To(HaveOccurred())
	p.Expect(stderr).To(ContainSubstring("waits for the shard's maintenance lock"))
	p.Expect(sizesInStatus(leases)).To(large)
	unlock()
	p.Eventually(sizesInStatus).WithArguments(leases).Should(small, "the request outlives its command")
	p.fragment("leases")
	leader := p.leader("leases")
	p.Expect(p.run("defrag", "--shard", "leases")).To(MatchRegexp(`^(etcd-leases-\d went from [^;]+; ){2}%s went from [^;]+$`, leader))
	p.Expect(sizesInStatus(leases)).To(small)

	t.Log("new thresholds apply without a restart")
	p.fragment("leases")
	p.fragment("events")
	p.edit("      shards:", "      defrag: {interval: 1s, minSize: 4Mi, minFreePercent: 50}\n      shards:")
	p.Expect(p.restartedBy()).To(BeEmpty())
	for _, shard := range []int{events, leases} {
		p.Eventually(sizesInStatus).WithArguments(shard).Should(And(small, HaveEach(BeNumerically(">", 0))))
	}
	data.checkAndAdd()

	_, stderr, err = p.try("defrag", "--shard", "lease")
	p.Expect(err).To(MatchError("exit status 1"))
	p.Expect(stderr).To(ContainSubstring(`no shard "lease"; its shards are default, events, leases`))
}
