package load_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/internal/tenant"
)

func TestALocalPlane(t *testing.T) {
	u, dir := newUser(t), filepath.Join(t.TempDir(), "plane")
	target := []string{"--dir", dir}
	deaths.Guard(t, dir)
	t.Cleanup(func() { u.exits(0, "", "local", "down", "--dir", dir) })
	example, err := os.ReadFile("../../../examples/sharded.yaml")
	u.Expect(err).NotTo(HaveOccurred())
	// With room for the storm of any machine.
	spec, roomy := filepath.Join(t.TempDir(), "plane.yaml"), strings.Replace(string(example), "type: EmptyDir", "type: EmptyDir\n          size: 8Gi", 1)
	u.Expect(os.WriteFile(spec, []byte(roomy), 0o600)).To(Succeed())
	u.exits(0, "", "local", "up", "-f", spec, "--dir", dir)
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "kubeconfig"))
	u.Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	events := kubernetes.NewForConfigOrDie(config).CoreV1().Events("default")

	stop := u.storm(func(ctx context.Context) error {
		_, err := events.Create(ctx, tenant.Event(strings.ToLower(rand.Text())), metav1.CreateOptions{})
		return err
	})
	u.Expect(u.top(target).Kinds).To(And(
		kindIn("events", "events", HaveField("Writes", BeNumerically(">", 1))),
		kindIn("leases", "leases.coordination.k8s.io"),
		kindIn("default", "namespaces", HaveField("Objects", int64(4))),
		Not(ContainElement(HaveField("Name", ContainSubstring("key")))),
	))
	block := u.measure("advise", target)
	u.Expect(block).To(MatchRegexp(`(?s)^# No change is needed.*- name: events\n.*EmptyDir\n.*- name: leases\n.*quota: 512Mi\n`))
	u.validates(block)
	stop()

	var view status.Plane
	stdout, _ := u.exits(0, "", "status", "--dir", dir, "-o", "json")
	u.Expect(json.Unmarshal([]byte(stdout), &view)).To(Succeed())
	pid := view.Shards[1].Members[0].PID
	u.Expect(threads.Freeze(pid)).To(Succeed())
	text := u.measure("top", target)
	u.Expect(syscall.Kill(pid, syscall.SIGCONT)).To(Succeed())
	t.Log(text)
	u.Expect(text).To(And(ContainSubstring("Shard events was not measured: etcd-events-0: it does not answer"), MatchRegexp(`\nleases.coordination.k8s.io +leases +\d`)))

	u.exits(0, "", "local", "down", "--dir", dir)
	u.Expect(u.fails(target...)).To(ContainSubstring("the plane is stopped"))
}
