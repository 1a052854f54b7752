// Package local_test drives local planes through the real CLI, and breaks them as a machine would.
package local_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/internal/cli"
)

func TestMain(m *testing.M) { cli.Main(m) }

const namespace = metav1.NamespaceDefault

// plane is a directory and the spec that the next `up` gives it.
type plane struct {
	*WithT
	t    *testing.T
	dir  string
	spec string
	// env is added to the CLI's environment.
	env []string
	// deaths fails the test if a process ends or panics, unless the test killed it or allows that.
	deaths *deaths.Watch
}

// patient bounds a wait for something that must happen. That is no measure of speed.
func patient(t *testing.T) *WithT {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(2 * time.Minute)
	g.SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	return g
}

// newPlane has examples/sharded.yaml as its spec, at the version under test, and is not started.
func newPlane(t *testing.T) *plane { return newPlaneIn(t, t.TempDir()) }

func newPlaneIn(t *testing.T, parent string) *plane {
	p := &plane{WithT: patient(t), t: t, dir: filepath.Join(parent, "plane")}
	p.spec = string(p.read("../../../examples/sharded.yaml"))
	p.edit(testenv.DefaultVersion, testenv.Version())
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(p.dir, "logs", "supervisor.log"))
			t.Logf("supervisor.log:\n%s", log)
		}
	})
	p.deaths = deaths.Guard(t, p.dir)
	t.Cleanup(func() { _, _, _ = p.try("local", "down") })
	return p
}

func (p *plane) read(path string) []byte {
	p.t.Helper()
	data, err := os.ReadFile(path)
	p.Expect(err).NotTo(HaveOccurred())
	return data
}

// edit changes the spec.
func (p *plane) edit(from, to string) {
	p.t.Helper()
	p.Expect(p.spec).To(ContainSubstring(from))
	p.spec = strings.Replace(p.spec, from, to, 1)
}

// addToEventsShard puts a kind of the core group into memory too.
func (p *plane) addToEventsShard(resource string) {
	p.t.Helper()
	const events = `- {apiGroup: "", resource: events}`
	p.edit(events, events+"\n        "+strings.Replace(events, "events", resource, 1))
	p.edit("type: EmptyDir", "type: EmptyDir\n          allowDataLoss: true")
}

// command names the directory by a relative path, as people do.
func (p *plane) command(args ...string) *exec.Cmd {
	cmd := exec.Command(cli.Path(p.t), append(args, "--dir", filepath.Base(p.dir))...)
	cmd.Dir, cmd.Env, cmd.Stdin = filepath.Dir(p.dir), append(os.Environ(), p.env...), strings.NewReader(p.spec)
	// This turns a supervisor that keeps the pipes open into an error.
	cmd.WaitDelay = 30 * time.Second
	return cmd
}

func (p *plane) try(args ...string) (stdout, stderr string, err error) {
	var out, errOut bytes.Buffer
	cmd := p.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

func (p *plane) run(args ...string) string {
	p.t.Helper()
	stdout, stderr, err := p.try(args...)
	p.Expect(err).NotTo(HaveOccurred(), stderr)
	return stdout
}

var upArgs = []string{"local", "up", "-f", "-", "--timeout=3m"}

func (p *plane) up(more ...string) {
	p.t.Helper()
	p.Expect(p.run(append(upArgs, more...)...)).To(ContainSubstring("is ready at https://127.0.0.1:"))
	p.Expect(testenv.CheckVersion(p.config())).To(Succeed())
}

// upFails returns the error that the user sees.
func (p *plane) upFails(more ...string) string {
	p.t.Helper()
	stdout, stderr, err := p.try(append(upArgs, more...)...)
	p.Expect(err).To(MatchError("exit status 1"), stderr)
	p.Expect(stdout).To(BeEmpty())
	_, message, _ := strings.Cut(stderr, "error: ")
	p.Expect(message).NotTo(ContainSubstring("--timeout"), "the failure should be seen, not waited out")
	return message
}

func (p *plane) down() {
	p.t.Helper()
	before := p.pids()
	p.run("local", "down")
	p.expectGone(before)
}

func (p *plane) expectGone(pids map[string]int) {
	p.t.Helper()
	for name, pid := range pids {
		p.Eventually(alive).WithArguments(pid).Should(BeFalse(), name)
	}
}

func alive(pid int) bool { return threads.Ended(pid) != nil }

func (p *plane) status() (s status.Plane) {
	p.t.Helper()
	p.Expect(json.Unmarshal([]byte(p.run("status", "-o", "json")), &s)).To(Succeed())
	return s
}

func (p *plane) text() string { return p.run("status") }

func (p *plane) pids() map[string]int {
	p.t.Helper()
	pids := map[string]int{}
	for _, process := range p.status().Processes {
		pids[process.Name] = process.PID
	}
	return pids
}

func (p *plane) member(name string) status.Member {
	p.t.Helper()
	for _, s := range p.status().Shards {
		for _, m := range s.Members {
			if m.Name == name {
				return m
			}
		}
	}
	p.t.Fatalf("no member %s", name)
	return status.Member{}
}

func (p *plane) signal(pid int, signal syscall.Signal) {
	p.t.Helper()
	p.Expect(threads.Signal(pid, signal)).To(Succeed())
}

func (p *plane) freeze(pids ...int) {
	p.t.Helper()
	p.Expect(threads.Freeze(pids...)).To(Succeed())
}

// loseData kills a member, which comes back to an empty volume.
func (p *plane) loseData(name string) {
	p.t.Helper()
	m := p.member(name)
	p.freeze(m.PID)
	p.Expect(os.Rename(m.DataDir, filepath.Join(p.t.TempDir(), "lost"))).To(Succeed())
	p.signal(m.PID, syscall.SIGKILL)
}

func (p *plane) layout() *layout.Plane {
	p.t.Helper()
	loaded, err := layout.Dir(p.dir).Load()
	p.Expect(err).NotTo(HaveOccurred())
	return loaded
}

func (p *plane) cluster(shard string) etcdcluster.Cluster {
	p.t.Helper()
	loaded := p.layout()
	s, err := loaded.Shard(shard)
	p.Expect(err).NotTo(HaveOccurred())
	cluster, err := loaded.Cluster(s)
	p.Expect(err).NotTo(HaveOccurred())
	return cluster
}

// shellEnv has a real shell read `local env`, and returns the values of the named variables.
func (p *plane) shellEnv(shard string, names ...string) []string {
	p.t.Helper()
	script := p.run("local", "env", "--shard", shard)
	for _, name := range names {
		script += "printenv " + name + "\n"
	}
	out, err := exec.Command("sh", "-ec", script).Output()
	p.Expect(err).NotTo(HaveOccurred(), script)
	return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
}

// etcd connects as etcdctl would after `local env`.
func (p *plane) etcd(shard string) *clientv3.Client {
	p.t.Helper()
	env := p.shellEnv(shard, "ETCDCTL_ENDPOINTS", "ETCDCTL_CACERT", "ETCDCTL_CERT", "ETCDCTL_KEY")
	tls, err := etcdcluster.TLSFiles{CA: env[1], Cert: env[2], Key: env[3]}.ClientTLS()
	p.Expect(err).NotTo(HaveOccurred())
	client, err := clientv3.New(clientv3.Config{Endpoints: strings.Split(env[0], ","), TLS: tls, Logger: zap.NewNop()})
	p.Expect(err).NotTo(HaveOccurred())
	p.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (p *plane) count(shard, prefix string) int {
	p.t.Helper()
	found, err := p.etcd(shard).Get(p.ctx(), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	p.Expect(err).NotTo(HaveOccurred())
	return int(found.Count)
}

// ctx is for one request.
func (p *plane) ctx() context.Context {
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	p.t.Cleanup(cancel)
	return ctx
}

func (p *plane) config() *rest.Config {
	p.t.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig(p.read(filepath.Join(p.dir, "kubeconfig")))
	p.Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	return config
}

func (p *plane) api() *kubernetes.Clientset { return kubernetes.NewForConfigOrDie(p.config()) }

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"name": name}}
}
