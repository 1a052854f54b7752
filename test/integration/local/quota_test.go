package local_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
)

// fill adds that many MiB to a shard.
func (p *plane) fill(shard string, mebibytes int) {
	p.t.Helper()
	etcd := p.etcd(shard)
	for i := range mebibytes {
		p.Expect(etcd.Put(p.ctx(), fmt.Sprint("filler/", i), strings.Repeat("x", 1<<20))).Error().NotTo(HaveOccurred())
	}
	p.Eventually(func() int64 { return p.cluster(shard).Observe(p.ctx())[0].DBSize }).Should(BeNumerically(">", mebibytes<<20))
}

func TestAnEditThatIsNotCarriedOutSaysSo(t *testing.T) {
	t.Parallel()
	p := newPlane(t)
	p.up()
	data, dir := newLedger(p), layout.Dir(p.dir)
	const tooFull = "would fill a quota of 16Mi, so it keeps 512Mi; defragment it, or raise the quota"

	t.Log("a database that outgrows the lower quota while it waits brings the former spec back")
	unlock, err := dir.LockShard(p.ctx(), "leases", func() {})
	p.Expect(err).NotTo(HaveOccurred())
	p.edit("512Mi", "16Mi")
	failure := make(chan string, 1)
	go func() {
		_, stderr, _ := p.try(upArgs...)
		failure <- stderr
	}()
	p.Eventually(p.text).Should(ContainSubstring("the next waits, because other maintenance is under way"))
	p.fill("leases", 16)
	unlock()
	p.Expect(<-failure).To(And(ContainSubstring("runs its former spec again: shard leases: the database would fill the new quota"), Not(ContainSubstring("--timeout"))))
	p.Expect(p.layout().Desired("leases").QuotaBytes).To(BeEquivalentTo(512 << 20))
	p.Expect(p.text()).To(And(HavePrefix("demo: Available"), Not(ContainSubstring("Progressing"))))

	t.Log("one that is too large already is refused with all else in that spec, running or stopped")
	p.edit("SingleReplica", "HighlyAvailable")
	stored, pids := p.read(filepath.Join(p.dir, "spec.json")), p.pids()
	p.Expect(p.upFails()).To(ContainSubstring("was left as it is: the database of shard leases " + tooFull))
	p.Expect(p.pids()).To(Equal(pids))
	p.expectLeasesQuota(512 << 20)
	// The same keys take each member a different number of pages.
	var fitting int
	for _, m := range p.cluster("leases").Observe(p.ctx()) {
		fitting = max(fitting, int(m.DBSize>>20)*5/4+8)
	}
	p.down()
	p.Expect(p.upFails()).To(ContainSubstring(tooFull))
	p.Expect(p.read(filepath.Join(p.dir, "spec.json"))).To(Equal(stored))
	p.edit("HighlyAvailable", "SingleReplica")

	t.Log("one that fits is taken by a stopped plane, even one that was off until its certificates expired")
	p.expireLeaves()
	p.deaths.Allow(deaths.LostLeases) // the shard is about to be filled
	authorities := p.authorities()
	p.edit("16Mi", fmt.Sprint(fitting, "Mi"))
	p.edit("      shards:", "      version: "+p.layout().Record.EtcdVersion+"\n      shards:")
	p.up()
	p.expectLeasesQuota(fitting << 20)
	p.Expect(p.authorities()).To(Equal(authorities))
	expires := p.status().Certificates.EarliestLeaf.ExpirationTime
	p.Expect(expires.Time).To(BeTemporally("~", time.Now().AddDate(1, 0, 0), 48*time.Hour))
	p.Expect(p.text()).To(ContainSubstring("Next expiry: " + expires.UTC().Format(time.DateOnly)))
	data.api = p.api()
	data.checkAndAdd()

	t.Log("a full shard takes writes again once every member has a higher quota")
	etcd := p.etcd("leases")
	p.Eventually(func() error {
		_, err := etcd.Put(p.ctx(), "filler", strings.Repeat("x", 1<<20))
		return err
	}).WithPolling(time.Millisecond).Should(MatchError(rpctypes.ErrNoSpace))
	p.edit(fmt.Sprint("quota: ", fitting, "Mi"), "quota: 100Mi")
	p.up()
	data.checkAndAdd()

	t.Log("a partition holds members back until something else ends them")
	p.edit("quota: 100Mi", "quota: 128Mi\n        updateStrategy: {rollingUpdate: {partition: 2}}")
	// The controllers may yet lose their Leases, which they could not renew while the shard was full.
	isController := func(name string) bool { return name == "kube-controller-manager" || name == "kube-scheduler" }
	p.Expect(slices.DeleteFunc(p.restartedBy(), isController)).To(ConsistOf("etcd-leases-2"))
	p.signal(p.member("etcd-leases-1").PID, syscall.SIGKILL)
	p.edit("{rollingUpdate: {partition: 2}}", "{type: OnDelete}")
	p.edit("size: 8Gi", "size: 8Gi\n          storageClassName: fast")
	p.edit("type: EmptyDir", "type: PersistentVolume\n        updateStrategy: {type: OnDelete}")
	_, notes, err := p.try(upArgs...)
	p.Expect(err).NotTo(HaveOccurred(), notes)
	p.Expect(notes).To(And(
		ContainSubstring("shard leases: its update strategy leaves etcd-leases-0 as they are"),
		ContainSubstring("shard events: its update strategy holds its first member"),
		MatchRegexp("only to a plane in a cluster: .*storageClassName"),
	))
	p.Expect(p.run("rollout", "status", "--shard", "leases")).To(HavePrefix("shard leases: Held: "))
	p.edit("128Mi\n        updateStrategy: {type: OnDelete}", "128Mi")
	p.Expect(p.restartedBy()).To(ConsistOf("etcd-leases-0"))
	p.expectLeasesQuota(128 << 20)

	t.Log("a restart on request takes what it names, and that only")
	pids = p.pids()
	p.Expect(p.run("rollout", "restart", "--shard", "default", "--component", "kube-scheduler")).To(Equal("shard default: Complete\nkube-scheduler: Complete\n"))
	for name, pid := range p.pids() {
		p.Expect(pid != pids[name]).To(Equal(name == "etcd-0" || name == "kube-scheduler"), name)
	}
	data.checkAndAdd()
}
