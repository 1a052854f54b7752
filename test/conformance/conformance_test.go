//go:build e2e

// Package conformance_test runs upstream's conformance tests on a local plane. `make conformance` runs it.
package conformance_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/cli"
	"github.com/shardplane/shardplane/test/internal/conformance"
)

var (
	focus  = flag.String("focus", "", "run only the conformance tests that match this regular expression")
	router = flag.String("router", "Auto", "the plane's spec.etcd.router")
	moving = flag.Bool("moving", false, "move kinds to and fro throughout; it needs -router Always")
)

func TestMain(m *testing.M) { cli.Main(m) }

func TestWithoutNodes(t *testing.T) {
	g, dir := NewWithT(t), filepath.Join(t.TempDir(), "plane")
	shardplane := func(args ...string) []byte {
		cmd := exec.Command(cli.Path(t), append(args, "--dir", dir)...)
		cmd.Stderr = t.Output()
		out, err := cmd.Output()
		g.Expect(err).NotTo(HaveOccurred(), "shardplane %v", args)
		return out
	}
	deaths.Guard(t, dir)
	t.Cleanup(func() { shardplane("local", "down") })
	spec, err := os.ReadFile("plane.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	spec, file := append(spec, "    router: "+*router+"\n"...), filepath.Join(t.TempDir(), "plane.yaml")
	g.Expect(os.WriteFile(file, spec, 0o600)).To(Succeed())
	shardplane("local", "up", "-f", file)
	if *moving {
		defer keepMoving(t, dir, string(spec))()
	}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	g.Expect(os.WriteFile(kubeconfig, shardplane("kubeconfig"), 0o600)).To(Succeed())
	programs, err := kubebin.Find(t.Context(), testenv.DefaultVersion, t.Output(), kubebin.Kubectl)
	g.Expect(err).NotTo(HaveOccurred())

	conformance.Suite{Kubeconfig: kubeconfig, Kubectl: programs[kubebin.Kubectl], Parallel: 10, Focus: *focus}.WithoutNodes(t)
}

// otherLayout renames every shard, and returns PodTemplates to the default one. So the default shard moves too, every other time.
var otherLayout = strings.NewReplacer("- name: ", "- name: other-", `- {apiGroup: "", resource: podtemplates}`, "")

func keepMoving(t *testing.T, dir, spec string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var mover sync.WaitGroup
	var moves int
	mover.Go(func() {
		for layouts := []string{otherLayout.Replace(spec), spec}; delay.Sleep(ctx, time.Second); moves++ {
			cmd := exec.Command(cli.Path(t), "local", "up", "-f", "-", "--dir", dir)
			cmd.Stdin = strings.NewReader(layouts[moves%2])
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("move %d: %v\n%s", moves+1, err, out)
				return
			}
		}
	})
	return func() {
		cancel()
		mover.Wait()
		t.Logf("%d moves", moves)
	}
}
