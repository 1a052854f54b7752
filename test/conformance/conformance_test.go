//go:build e2e

// Package conformance_test runs upstream's conformance tests on a local plane. `make conformance` runs it.
package conformance_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/cli"
	"github.com/shardplane/shardplane/test/internal/conformance"
)

var (
	focus  = flag.String("focus", "", "run only the conformance tests that match this regular expression")
	router = flag.String("router", "Auto", "the plane's spec.etcd.router")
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
	file := filepath.Join(t.TempDir(), "plane.yaml")
	g.Expect(os.WriteFile(file, append(spec, "    router: "+*router+"\n"...), 0o600)).To(Succeed())
	shardplane("local", "up", "-f", file)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	g.Expect(os.WriteFile(kubeconfig, shardplane("kubeconfig"), 0o600)).To(Succeed())
	programs, err := kubebin.Find(t.Context(), testenv.DefaultVersion, t.Output(), kubebin.Kubectl)
	g.Expect(err).NotTo(HaveOccurred())

	conformance.Suite{Kubeconfig: kubeconfig, Kubectl: programs[kubebin.Kubectl], Parallel: 10, Focus: *focus}.WithoutNodes(t)
}
