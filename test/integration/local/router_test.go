package local_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"
	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/seed"
	"github.com/shardplane/shardplane/test/internal/tenant"
	timed "github.com/shardplane/shardplane/test/internal/writers"
)

func (p *plane) routeAlways() { p.edit("  etcd:\n", "  etcd:\n    router: Always\n") }

// expectNoFailure does something under the writes of many kinds.
func (p *plane) expectNoFailure(do func()) {
	p.t.Helper()
	kinds, err := timed.OfManyKinds(p.t.Context(), p.config(), func() error {
		do()
		return nil
	})
	p.Expect(err).NotTo(HaveOccurred())
	for _, w := range kinds {
		p.t.Logf("%s: %d writes, longest gap %s", w.Resource, len(w.Acked), w.Longest.Length.Round(time.Millisecond))
		p.Expect(w.Failures).To(BeEmpty(), w.Resource)
	}
}

func TestTheRouterComesAndGoesWithNoFailedRequest(t *testing.T) {
	// Too long for the path of a socket.
	p := newPlaneIn(t, filepath.Dir(newPlane(t).write(filepath.Join(t.TempDir(), strings.Repeat("deep", 40), "file"), nil)))
	p.up()
	p.Expect(p.pids()).NotTo(HaveKey("router"))
	direct := p.spec
	p.expectNoFailure(func() {
		p.routeAlways()
		p.Expect(p.restartedBy()).To(ConsistOf("router", "kube-apiserver"))
	})
	router, err := procfs.NewProc(p.pids()["router"])
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(listensOnTCP(p, router)).To(BeFalse())
	p.Expect(os.Stat(filepath.Join(p.dir, "run"))).To(HaveField("Mode()", os.ModeDir|0o700))
	p.add("routed")
	p.expectHomes(map[string]string{"events": "events", "leases": "leases", "configmaps": "default"})

	p.expectNoFailure(func() {
		p.spec = direct
		p.up()
		p.Eventually(p.pids).ShouldNot(HaveKey("router"))
	})
}

func listensOnTCP(p *plane, process procfs.Proc) bool {
	const listening = 10
	open, err := process.FileDescriptorTargets()
	p.Expect(err).NotTo(HaveOccurred())
	fs, err := procfs.NewDefaultFS()
	p.Expect(err).NotTo(HaveOccurred())
	v4, err := fs.NetTCP() //nolint:staticcheck // deprecated for being slow on busy servers
	p.Expect(err).NotTo(HaveOccurred())
	v6, _ := fs.NetTCP6() //nolint:staticcheck // a machine may have none
	for _, socket := range append(v4, v6...) {
		if socket.St == listening && slices.Contains(open, fmt.Sprintf("socket:[%d]", socket.Inode)) {
			return true
		}
	}
	return false
}

func TestMaintenanceBehindTheRouterFailsNoRequest(t *testing.T) {
	p := planeOf(t)
	p.edit("SingleReplica", "HighlyAvailable")
	p.routeAlways()
	p.up()
	cluster, ballast := p.cluster("default"), seed.Keys{Count: 400, Size: 100_000} // so that each member is drained
	p.Expect(cluster.Call(cluster.Members[0], func(conn *grpc.ClientConn) error { return ballast.Write(p.ctx(), conn) })).To(Succeed())
	before := p.pids()
	p.expectNoFailure(func() {
		p.run("rollout", "restart", "--shard", "default")
		p.Expect(p.run("defrag", "--shard", "default")).To(MatchRegexp(`^(etcd-\d went from [^;]+(; )?){3}$`))
	})
	for name, pid := range p.pids() {
		p.Expect(pid != before[name]).To(Equal(strings.HasPrefix(name, "etcd-")), "whether %s has restarted", name)
	}

	t.Log("the router follows a rotation without a restart")
	p.expectNoFailure(func() {
		p.run("rotate", "--authority", "etcd-signer", "--authority", "etcd-server-signer", "--timeout=5m")
	})
	p.Expect(p.pids()).To(HaveKeyWithValue("router", before["router"]))

	t.Log("a router that hangs is restarted")
	p.deaths.Allow(deaths.LostLeases)
	p.freeze(before["router"])
	p.Eventually(p.pids).Should(HaveKeyWithValue("router", Not(Equal(before["router"]))))
	p.Eventually(p.code).WithArguments("/readyz").Should(Equal(http.StatusOK))
}

func TestACustomKindsShardHurtsNoOtherKind(t *testing.T) {
	p := planeOf(t, strings.Replace(groupShard, "replicas: 1", "replicas: 1, quota: 16Mi", 1), miceShard, shardOf("events", "", "events"))
	p.say("configuration: {apiServer: {flags: {etcd-compaction-interval: 1s}}}")
	p.up()
	widgets, mice := p.define("Widget", "widgets"), p.define("Mouse", "mice")
	widgets.add("first")
	p.Eventually(func() int64 { return p.compactedTo(p.etcd("group")) }).Should(BeNumerically(">=", p.revision("group")))
	account, err := tenant.New(p.ctx(), p.config(), "noisy")
	p.Expect(err).NotTo(HaveOccurred())
	var round int
	expectOthersServed := func() {
		for range rounds {
			round++
			p.use(account, "configmaps", configMap(fmt.Sprint("round-", round)))
			mice.add(fmt.Sprint("round-", round))
		}
		p.Expect(p.code("/readyz")).To(Equal(http.StatusOK))
	}
	widgetIsStored := func() error { return tenant.Widgets(p.ctx(), account.Client) }

	t.Log("it is frozen, in a storm")
	pids := p.pids()
	p.freeze(pids["etcd-group-0"])
	storm, err := account.Storm(t.Context(), senders, tenant.Widgets)
	p.Expect(err).NotTo(HaveOccurred())
	p.Eventually(p.requestsSeen).Should(BeNumerically(">=", senders))
	expectOthersServed()
	storm.Stop()
	p.Expect(storm.Stored.Load()).To(BeZero(), "the shard must have stayed away")

	t.Log("an apiserver starts without it, and without the Events")
	p.freeze(pids["etcd-events-0"])
	p.deaths.Allow(deaths.LostLeases)
	p.signal(pids["kube-apiserver"], syscall.SIGKILL)
	p.signal(pids["router"], syscall.SIGKILL)
	p.Eventually(p.pids).Should(HaveKeyWithValue("kube-apiserver", Not(Equal(pids["kube-apiserver"]))))
	p.Eventually(func() error {
		return p.api().Discovery().RESTClient().Get().AbsPath("/readyz").Do(p.ctx()).Error()
	}).Should(Succeed())
	expectOthersServed()
	p.Eventually(widgetIsStored).Should(MatchError(ContainSubstring("shard group does not serve")))

	p.signal(pids["etcd-events-0"], syscall.SIGCONT)
	p.signal(pids["etcd-group-0"], syscall.SIGCONT)
	thawed := time.Now()
	p.Eventually(widgetIsStored).WithPolling(20 * time.Millisecond).Should(Succeed())
	t.Logf("the shard served %s after its return", time.Since(thawed).Round(time.Millisecond))
	p.Eventually(widgets.names).Should(ContainElement("first"))

	t.Log("it is full")
	p.Eventually(func() error {
		round++
		_, err := widgets.try(fmt.Sprint("large-", round), strings.Repeat("x", 1<<20))
		return err
	}).WithPolling(time.Millisecond).Should(MatchError(ContainSubstring("database space exceeded")))
	expectOthersServed()
	p.Expect(widgets.Delete(p.ctx(), "first", metav1.DeleteOptions{})).To(Succeed())
}
