package local_test

import (
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// compactedTo returns the revision to which the apiserver says that it has compacted a shard, or zero.
func (p *plane) compactedTo(etcd *clientv3.Client) (revision int64) {
	got, err := etcd.Get(p.ctx(), "compact_rev_key")
	if err == nil && len(got.Kvs) > 0 {
		revision, _ = strconv.ParseInt(string(got.Kvs[0].Value), 10, 64)
	}
	return revision
}

// awaitCompaction returns once the apiserver has compacted what a shard holds now.
func (p *plane) awaitCompaction(shard string) {
	p.t.Helper()
	etcd := p.etcd(shard)
	now, err := etcd.Get(p.ctx(), "any")
	p.Expect(err).NotTo(HaveOccurred())
	p.Eventually(p.compactedTo).WithArguments(etcd).Should(BeNumerically(">", now.Header.Revision), shard)
}

func TestTheAPIServerGoesOnCompactingANewHistory(t *testing.T) {
	p := newPlane(t)
	p.edit("spec:\n", "spec:\n  configuration: {apiServer: {flags: {etcd-compaction-interval: 1s}}}\n")
	p.up()
	p.awaitCompaction("events")
	apiServer, history := p.pids()["kube-apiserver"], p.cluster("events").Observe(p.ctx())[0].ClusterID

	p.loseData("etcd-events-0")
	p.Eventually(func() uint64 { return p.cluster("events").Observe(p.ctx())[0].ClusterID }).ShouldNot(BeElementOf(uint64(0), history))
	p.awaitCompaction("events")
	p.Expect(p.pids()).To(HaveKeyWithValue("kube-apiserver", apiServer))
}

func TestAShardThatLacksTheCompactionKeyGetsIt(t *testing.T) {
	p := newPlane(t)
	p.up()
	// This is how a pod with an earlier image founds a shard.
	p.Expect(p.etcd("events").Delete(p.ctx(), "compact_rev_key")).To(HaveField("Deleted", int64(1)))
	p.Eventually(p.count).WithArguments("events", "compact_rev_key").Should(Equal(1))
}
