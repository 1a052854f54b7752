package local_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/internal/tenant"
)

// ledger writes to both persistent shards, always with the plane's first kubeconfig.
type ledger struct {
	p       *plane
	api     kubernetes.Interface
	written []string
}

func newLedger(p *plane) *ledger {
	l := &ledger{p: p, api: p.api()}
	l.checkAndAdd()
	return l
}

func (l *ledger) checkAndAdd() {
	p, configMaps, leases := l.p, l.api.CoreV1().ConfigMaps(namespace), l.api.CoordinationV1().Leases(namespace)
	p.t.Helper()
	for _, name := range l.written {
		p.Expect(configMaps.Get(p.ctx(), name, metav1.GetOptions{})).To(HaveField("Data", HaveKeyWithValue("name", name)))
		p.Expect(leases.Get(p.ctx(), name, metav1.GetOptions{})).To(HaveField("Name", name))
	}
	name := fmt.Sprintf("entry-%d", len(l.written))
	p.Expect(configMaps.Create(p.ctx(), configMap(name), metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	p.Expect(leases.Create(p.ctx(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	l.written = append(l.written, name)
}

func TestDataOutlivesEveryWayOfStopping(t *testing.T) {
	p := newPlane(t)
	p.dir += ` it's "odd", $HOME #1 ` + strings.Repeat("long", 40)

	t.Log("two starts at once make one plane")
	second := make(chan error, 1)
	go func() { second <- p.command(upArgs...).Run() }()
	p.up()
	p.Expect(<-second).To(Succeed())
	p.Expect(strings.Count(string(p.read(layout.Dir(p.dir).Log("supervisor"))), "msg=started process=kube-apiserver")).To(Equal(1))
	pids := p.pids()
	p.Expect(pids).To(HaveLen(9))
	p.Expect(unix.Getsid(pids["supervisor"])).To(Equal(pids["supervisor"]), "a terminal that closes must not end it")
	p.Expect(p.shellEnv("default", "KUBECONFIG")).To(ConsistOf(BeARegularFile()))
	data := newLedger(p)
	events := data.api.CoreV1().Events(namespace)
	p.Expect(events.Create(p.ctx(), tenant.Event("passing"), metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	p.Expect(data.api.CoreV1().ServiceAccounts(namespace).Get(p.ctx(), "default", metav1.GetOptions{})).Error().NotTo(HaveOccurred(), "pods need it")

	t.Log("up again restarts nothing, and puts back a deleted kubeconfig")
	kubeconfig := filepath.Join(p.dir, "kubeconfig")
	first := p.read(kubeconfig)
	p.Expect(os.Remove(kubeconfig)).To(Succeed())
	p.up()
	p.Expect(p.pids()).To(Equal(pids))
	p.Expect(p.read(kubeconfig)).To(Equal(first))
	p.Expect(p.run("kubeconfig")).To(Equal(string(first)))

	t.Log("nor does it with the supervisor frozen and the file of ports gone")
	ports := p.layout().Ports
	p.freeze(pids["supervisor"])
	p.Expect(os.Remove(filepath.Join(p.dir, "ports.json"))).To(Succeed())
	p.up()
	p.Expect(p.pids()).To(Equal(pids))
	p.Expect(p.layout().Ports).To(Equal(ports))
	p.Expect(p.read(kubeconfig)).To(Equal(first))

	t.Log("down, with a member frozen")
	p.freeze(pids["etcd-leases-1"])
	p.run("local", "down")
	p.expectGone(pids)
	p.Expect(p.text()).To(HavePrefix("demo: Not available. the plane is stopped"))
	p.Expect(p.run("local", "down")).To(ContainSubstring("was not running"))

	t.Log("every stale pid now belongs to a stranger")
	stranger := exec.Command("sleep", "600")
	p.Expect(stranger.Start()).To(Succeed())
	t.Cleanup(func() { _, _ = stranger.Process.Kill(), stranger.Wait() })
	for name := range pids {
		p.Expect(os.WriteFile(string(layout.Dir(p.dir).Slot(name)), fmt.Appendln(nil, stranger.Process.Pid), 0o600)).To(Succeed())
	}
	p.Expect(p.pids()).To(BeEmpty())
	p.down()
	p.upWithExtraPipe()
	p.Expect(alive(stranger.Process.Pid)).To(BeTrue())
	data.checkAndAdd()
	_, err := events.Get(p.ctx(), "passing", metav1.GetOptions{})
	p.Expect(err).To(Satisfy(apierrors.IsNotFound), "an EmptyDir shard starts anew")

	t.Log("kill -9 of every process")
	pids = p.pids()
	for _, pid := range pids {
		p.freeze(pid)
	}
	for _, pid := range pids {
		_ = threads.Signal(pid, syscall.SIGKILL) // some die with the supervisor first
	}
	p.up()
	data.checkAndAdd()

	t.Log("kill -9 of the supervisor alone")
	pids = p.pids()
	p.signal(pids["supervisor"], syscall.SIGKILL)
	p.up()
	p.expectGone(pids)
	data.checkAndAdd()

	t.Log("the directory moves under the running plane")
	pids, former := p.pids(), p.dir
	p.dir = filepath.Join(filepath.Dir(former), "moved")
	p.Expect(os.Rename(former, p.dir)).To(Succeed())
	p.up()
	p.expectGone(pids)
	data.checkAndAdd()
	p.Expect(former).NotTo(BeAnExistingFile())

	t.Log("the directory is deleted")
	pids = p.pids()
	p.Eventually(os.RemoveAll).WithArguments(p.dir).Should(Succeed())
	p.expectGone(pids)
}

// upWithExtraPipe fails if the plane keeps a descriptor of its caller, as `3>&1 | tee` would give it.
func (p *plane) upWithExtraPipe() {
	p.t.Helper()
	r, w, err := os.Pipe()
	p.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = r.Close() }()
	cmd := p.command(upArgs...)
	cmd.ExtraFiles = []*os.File{w, w, w}
	out, err := cmd.CombinedOutput()
	p.Expect(err).NotTo(HaveOccurred(), string(out))
	p.Expect(w.Close()).To(Succeed())
	p.Expect(r.SetReadDeadline(time.Now().Add(time.Minute))).To(Succeed())
	p.Expect(io.ReadAll(r)).To(BeEmpty())
}

func TestATakenPortIsAvoidedOrNamed(t *testing.T) {
	p := newPlane(t)
	p.up()
	data := newLedger(p)
	p.down()
	ports := p.layout().Ports
	take := func(use string) net.Listener {
		l, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", ports[use]))
		p.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(func() { _ = l.Close() })
		return l
	}

	for _, use := range []string{"kube-apiserver", layout.PeerPort("etcd-leases-1")} {
		l := take(use)
		p.Expect(p.upFails()).To(HavePrefix("port %d, which %s needs, is in use by another program; ", ports[use], use))
		p.Expect(p.pids()).To(BeEmpty())
		p.Expect(p.layout().Ports).To(Equal(ports))
		p.Expect(l.Close()).To(Succeed())
	}

	for _, use := range []string{layout.ClientPort("etcd-0"), layout.ClientPort("etcd-leases-2"), layout.PeerPort("etcd-events-0"), "kube-scheduler"} {
		take(use)
	}
	p.up()
	data.checkAndAdd()
}

func TestAProcessThatCannotStartIsNamedWithItsCause(t *testing.T) {
	p := newPlane(t)
	assets := t.TempDir()
	script := "#!/bin/sh\n[ \"$1\" = --version ] && echo Kubernetes v1.34.3 && exit\necho 'Error: out of cheese' >&2\necho Usage: >&2\nexit 7\n"
	p.Expect(os.WriteFile(filepath.Join(assets, "kube-apiserver"), []byte(script), 0o700)).To(Succeed())
	p.env = []string{"KUBEBUILDER_ASSETS=" + assets}
	p.deaths.Allow(deaths.Allowance{Process: "kube-apiserver", Cause: "out of cheese"})
	p.Expect(p.upFails()).To(MatchRegexp(`^kube-apiserver ended: out of cheese \(exit status 7\); its log is /.*/plane/logs/kube-apiserver.log\n$`))
	p.Expect(p.pids()).To(BeEmpty())

	t.Log("an interrupted start leaves nothing running either")
	p.env = nil
	var stderr strings.Builder
	cmd := p.command(upArgs...)
	cmd.Stderr = &stderr
	p.Expect(cmd.Start()).To(Succeed())
	p.Eventually(layout.Dir(p.dir).Slot("etcd-0").Running).WithPolling(5 * time.Millisecond).Should(BeTrue())
	p.Expect(cmd.Process.Signal(os.Interrupt)).To(Succeed())
	p.Expect(cmd.Wait()).To(MatchError("exit status 1"))
	p.Expect(stderr.String()).To(ContainSubstring("error: interrupted before the plane was ready"))
	p.Expect(p.pids()).To(BeEmpty())
}
