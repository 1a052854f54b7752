// Package load_test runs `top` and `advise` against real etcd, with and without a plane.
package load_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/shardplane/shardplane/internal/etcd/load"
	"github.com/shardplane/shardplane/test/internal/cli"
)

func TestMain(m *testing.M) { cli.Main(m) }

// user runs the CLI.
type user struct {
	*WithT
	t *testing.T
}

func newUser(t *testing.T) user {
	cli.Path(t)
	return user{NewWithT(t), t}
}

func (u user) exits(code int, stdin string, args ...string) (stdout, stderr string) {
	u.t.Helper()
	var out, errOut strings.Builder
	cmd := exec.Command(cli.Path(u.t), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	_ = cmd.Run()
	u.Expect(cmd.ProcessState.ExitCode()).To(Equal(code), "%s%s", &out, &errOut)
	return out.String(), errOut.String()
}

// measure runs a command over the shortest window.
func (u user) measure(command string, target []string, more ...string) string {
	u.t.Helper()
	stdout, _ := u.exits(0, "", slices.Concat([]string{command, "--window=1s"}, target, more)...)
	return stdout
}

func (u user) top(target []string, more ...string) (sample load.Sample) {
	u.t.Helper()
	u.Expect(json.Unmarshal([]byte(u.measure("top", target, append(more, "-o", "json")...)), &sample)).To(Succeed())
	return sample
}

// fails returns the error of `top`.
func (u user) fails(args ...string) string {
	u.t.Helper()
	stdout, stderr := u.exits(1, "", append([]string{"top", "--window=1s"}, args...)...)
	u.Expect(stdout).To(BeEmpty())
	return stderr
}

func (u user) validates(block string) {
	u.t.Helper()
	const head = "apiVersion: shardplane.io/v1alpha1\nkind: HostedControlPlane\nmetadata: {name: a}\nspec:\n etcd:\n  managed:\n   "
	u.exits(0, head+strings.ReplaceAll(block, "\n", "\n   "), "validate", "-f", "-")
}

func (u user) etcd(config clientv3.Config) *clientv3.Client {
	config.Logger = zap.NewNop()
	client, err := clientv3.New(config)
	u.Expect(err).NotTo(HaveOccurred())
	u.t.Cleanup(func() { _ = client.Close() })
	return client
}

// storm repeats write on several goroutines until it is stopped.
func (u user) storm(write func(ctx context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(u.t.Context())
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for ctx.Err() == nil {
				if err := write(ctx); err != nil && ctx.Err() == nil {
					u.t.Error(err)
					return
				}
			}
		})
	}
	u.t.Cleanup(writers.Wait)
	return func() { cancel(); writers.Wait() }
}

func kindIn(shard, name string, more ...OmegaMatcher) OmegaMatcher {
	return ContainElement(And(append(more, HaveField("Shard", shard), HaveField("Name", name))...))
}
