//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
)

// TestReleaseArchive uses nothing but what a release has.
func TestReleaseArchive(t *testing.T) {
	const version = "v0.0.0-test"
	g, ctx, dir := NewWithT(t), t.Context(), filepath.Join(t.TempDir(), "any where")
	t.Cleanup(func() { g.Expect(os.RemoveAll("../../dist/" + version)).To(Succeed()) })
	execute(ctx, g, "make", "release", "VERSION="+version, "IMAGE="+os.Getenv("E2E_IMAGE"), "PLATFORMS=linux/"+runtime.GOARCH, "RELEASE_FLAGS=")
	g.Expect(execute(ctx, g, "env", "-C", "dist/"+version, "sha256sum", "--check", "checksums.txt")).To(And(
		ContainSubstring("shardplane_"+version+"_image.tar: OK"), ContainSubstring("cluster-api-provider_"+version+"_image.tar: OK"),
		ContainSubstring("control-plane-components.yaml: OK"), ContainSubstring("metadata.yaml: OK"), ContainSubstring("cluster-template.yaml: OK"),
	))
	g.Expect(os.Mkdir(dir, 0o700)).To(Succeed())
	execute(ctx, g, "tar", "-C", dir, "-xzf", "dist/"+version+"/shardplane_"+version+"_linux_"+runtime.GOARCH+".tar.gz")
	shell := func(line string) string {
		return execute(context.WithoutCancel(ctx), g, "env", "-C", dir, "sh", "-c", line)
	}
	g.Expect(shell("./shardplane version")).To(ContainSubstring(version))

	deaths.Guard(t, filepath.Join(dir, "demo"))
	t.Cleanup(func() { shell("./shardplane local down --dir demo") })
	g.Expect(shell("./shardplane local up -f examples/sharded.yaml --dir demo")).To(ContainSubstring("is ready at"))

	// The operator's image comes from the release too.
	cluster(g, "load", "../../dist/"+version+"/shardplane_"+version+"_image.tar")
	install := "./shardplane install --operator-only --plane-selector none -n " + newNamespace(t)
	t.Cleanup(func() { shell(install + " --dry-run | kubectl delete -f -") })
	shell(install)
}
