package local_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
)

// shape is what a resize can change of the example.
type shape struct {
	// The numbers of members.
	main, events, leases int
	// eventsOnDisk and leasesInMemory turn the example's types of storage around.
	eventsOnDisk, leasesInMemory bool
	// leasesMore is added to the fields of shard leases.
	leasesMore string
}

func (p *plane) want(s shape) {
	storage := map[bool]string{true: "EmptyDir", false: "PersistentVolume"}
	p.spec = fmt.Sprintf(`apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: demo}
spec:
  controllerAvailabilityPolicy: %s
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume}
      shards:
      - {name: events, resources: [{apiGroup: "", resource: events}], replicas: %d, storage: {type: %s}}
      - {name: leases, resources: [{apiGroup: coordination.k8s.io, resource: leases}], replicas: %d, storage: {type: %s}, %s}
`, map[int]string{1: "SingleReplica", 3: "HighlyAvailable"}[s.main], s.events, storage[!s.eventsOnDisk], s.leases, storage[s.leasesInMemory], s.leasesMore)
}

// expectShape looks at once, because `up` may return only when all of this is so.
func (p *plane) expectShape(s shape) {
	p.t.Helper()
	parent := map[bool]string{true: "emptydirs", false: "volumes"}
	var volumes []string
	processes := append([]string{layout.Supervisor}, layout.Programs...)
	status := p.status()
	for i, want := range []struct {
		name, stem string
		members    int
		inMemory   bool
	}{{"default", "etcd", s.main, false}, {"events", "etcd-events", s.events, !s.eventsOnDisk}, {"leases", "etcd-leases", s.leases, s.leasesInMemory}} {
		p.Expect(status.Shards[i].Members).To(And(HaveLen(want.members), HaveEach(HaveField("Healthy", true))), want.name)
		for ordinal := range want.members {
			name := fmt.Sprintf("%s-%d", want.stem, ordinal)
			volumes, processes = append(volumes, filepath.Join(p.dir, parent[want.inMemory], name)), append(processes, name)
		}
		etcd := p.etcd(want.name)
		p.Expect(etcd.Endpoints()).To(HaveLen(want.members))
		p.Expect(etcd.MemberList(p.ctx())).To(HaveField("Members", And(HaveLen(want.members), HaveEach(HaveField("IsLearner", false)))))
	}
	p.Expect(filepath.Glob(filepath.Join(p.dir, "[ve]*", "*"))).To(ConsistOf(volumes))
	p.Expect(p.running()).To(ConsistOf(processes))
	p.Expect(p.text()).To(And(HavePrefix("demo: Available"), Not(ContainSubstring("Progressing"))))
}

// running names the processes by their locks, so also those that status does not know.
func (p *plane) running() (names []string) {
	for _, slot := range layout.Dir(p.dir).Slots() {
		if slot.Running() {
			names = append(names, strings.TrimSuffix(filepath.Base(string(slot)), ".pid"))
		}
	}
	return names
}

// upUntil starts `up`, and returns while it runs, as soon as the plane has reached some point.
func (p *plane) upUntil(reached func() bool, more ...string) *exec.Cmd {
	p.t.Helper()
	cmd := p.command(append(upArgs, more...)...)
	p.Expect(cmd.Start()).To(Succeed())
	p.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	p.Eventually(reached).WithPolling(5 * time.Millisecond).Should(BeTrue())
	return cmd
}

// recordSays is a point for upUntil.
func (p *plane) recordSays(shard string, is func(*record.Shard) bool) func() bool {
	return func() bool {
		rec, err := layout.Dir(p.dir).Record()
		return err == nil && is(rec.Shard(shard))
	}
}

func (p *plane) interrupt(up *exec.Cmd) {
	p.t.Helper()
	p.Expect(up.Process.Signal(os.Interrupt)).To(Succeed())
	p.Expect(up.Wait()).To(MatchError("exit status 1"))
}

// killAll ends `up` and every process of the plane in the same instant.
func (p *plane) killAll(up *exec.Cmd) {
	p.t.Helper()
	_ = threads.Freeze(up.Process.Pid) // it may have finished
	pids := map[string]int{}
	freeze := func(slots ...proc.Slot) {
		for _, slot := range slots {
			if pid, _ := slot.Holder(); threads.Freeze(pid) == nil {
				pids[string(slot)] = pid
			}
		}
	}
	dir := layout.Dir(p.dir)
	freeze(dir.Slot(layout.Supervisor)) // first, so that no slot is added after they are listed
	freeze(dir.Slots()...)
	for _, pid := range pids {
		_ = threads.Signal(pid, syscall.SIGKILL) // some die with the supervisor first
	}
	_, _ = up.Process.Kill(), up.Wait()
	p.expectGone(pids)
}

func (p *plane) expectLeasesQuota(bytes int) {
	p.t.Helper()
	etcd := p.etcd("leases")
	for _, endpoint := range etcd.Endpoints() {
		p.Expect(etcd.Status(p.ctx(), endpoint)).To(HaveField("DbSizeQuota", BeEquivalentTo(bytes)))
	}
}

func TestShardsChangeShapeUnderWriters(t *testing.T) {
	t.Parallel()
	p := newPlane(t)
	p.want(shape{main: 1, events: 1, leases: 3})
	p.up()
	writers, apiServer := p.startWriters(), p.pids()["kube-apiserver"]
	kubeconfig := p.read(filepath.Join(p.dir, "kubeconfig"))

	t.Log("one shard grows, one moves to disk and one to memory, though up is interrupted")
	s := shape{main: 3, events: 1, eventsOnDisk: true, leases: 3, leasesInMemory: true}
	p.want(s)
	first := p.pids()["etcd-0"]
	p.interrupt(p.upUntil(p.recordSays("default", func(s *record.Shard) bool { return s.Replicas > 1 })))
	p.Expect(p.text()).To(ContainSubstring("Progressing: "))
	_, progress, err := p.try(upArgs...)
	p.Expect(err).NotTo(HaveOccurred(), progress)
	p.Expect(progress).To(And(ContainSubstring("shard leases: it moves to storage of type EmptyDir"), ContainSubstring("shard events: it shrinks to one member")))
	p.expectShape(s)
	p.Expect(p.pids()).To(HaveKeyWithValue("etcd-0", first), "growth needs no restart")
	writers.check("growing and moving")

	t.Log("the apiserver uses the members that are new")
	p.freeze(first)
	p.Expect(os.Rename(filepath.Join(p.dir, "volumes", "etcd-0"), filepath.Join(t.TempDir(), "lost"))).To(Succeed())
	blocker := filepath.Join(p.dir, "volumes", "etcd-0")
	p.Expect(os.WriteFile(blocker, nil, 0o600)).To(Succeed()) // so that it stays down
	p.signal(first, syscall.SIGKILL)
	writers.check("the loss of the first member")
	p.Expect(p.member("etcd-0").Healthy).To(BeFalse())
	p.Expect(os.Remove(blocker)).To(Succeed())

	t.Log("two shards shrink, one of them to that member, which must first rejoin; the other lowers its quota")
	s.main, s.leases, s.leasesMore = 1, 1, "quota: 64Mi"
	p.want(s)
	p.up()
	p.expectShape(s)
	p.expectLeasesQuota(64 << 20)
	p.Expect(p.run("defrag", "--shard", "default")).To(MatchRegexp(`^etcd-0 went from [^;]+$`))
	writers.check("shrinking")

	t.Log("a growth is taken back half-way")
	p.want(shape{main: 3, events: 3, eventsOnDisk: true, leases: 1, leasesInMemory: true, leasesMore: s.leasesMore})
	p.interrupt(p.upUntil(p.recordSays("default", func(s *record.Shard) bool { return s.Replicas > 1 })))
	p.want(s)
	p.up()
	p.expectShape(s)
	writers.check("a growth that was taken back")

	p.Expect(p.pids()).To(HaveKeyWithValue("kube-apiserver", apiServer))
	p.Expect(p.read(filepath.Join(p.dir, "kubeconfig"))).To(Equal(kubeconfig))
	p.down()
	p.Expect(p.running()).To(BeEmpty())
}

func TestAResizeOutlivesKillingEveryProcess(t *testing.T) {
	t.Parallel()
	p := newPlane(t)
	p.want(shape{main: 1, events: 1, leases: 3})
	p.up()
	writers := p.startWriters()
	main := func(is func(*record.Shard) bool) func() bool { return p.recordSays("default", is) }
	voters := func(n int) func() bool {
		return func() bool { return p.cluster("default").Observe(p.ctx()).Voters() == n }
	}
	killAt := func(points ...func() bool) {
		for _, reached := range points {
			p.killAll(p.upUntil(reached))
		}
	}

	t.Log("two shards grow, and one moves to memory but for the member that its partition holds")
	p.want(shape{main: 3, events: 3, leases: 3, leasesInMemory: true, leasesMore: "updateStrategy: {rollingUpdate: {partition: 1}}"})
	killAt(
		main(func(s *record.Shard) bool { return s.Replicas == 2 }),
		layout.Dir(p.dir).Slot("etcd-1").Running,
		main(func(s *record.Shard) bool { return s.Replicas == 3 }),
		layout.Dir(p.dir).Slot("etcd-2").Running,
	)
	p.up()
	p.Expect(p.status().Shards).To(HaveEach(HaveField("Members", And(HaveLen(3), HaveEach(HaveField("Healthy", true))))))
	p.Expect(filepath.Glob(filepath.Join(p.dir, "emptydirs", "etcd-leases-*"))).To(HaveLen(2))
	writers[1].forget()
	writers.check("kills during growth")

	t.Log("all three shrink, one of them with its quorum in memory")
	p.want(shape{main: 1, events: 1, leases: 1})
	killAt(
		main((*record.Shard).Shrinking),
		func() bool { return voters(2)() || voters(1)() },
		voters(1),
	)

	t.Log("the stopped plane is told to keep the members after all")
	large := shape{main: 3, events: 3, leases: 1}
	p.want(large)
	p.up()
	p.expectShape(large)
	writers[1].forget()
	writers.check("kills during a shrink that was taken back")
}
