// Package install gets the programs that the cluster runs and packs its images.
package install

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
)

const busybox = "/bin/busybox"

// debianPackage goes by a file that it provides, so that a program from another
// source, such as Docker's containerd, is used and not replaced.
type debianPackage struct{ name, file string }

var nodePackages = []debianPackage{
	{"busybox-static", "/usr/share/doc/busybox-static"},
	{"containerd", "/usr/bin/containerd"},
	{"containernetworking-plugins", "/usr/lib/cni/bridge"},
	{"iproute2", "/sbin/ip"},
	{"ipset", "/sbin/ipset"},
	{"iptables", "/usr/sbin/iptables"},
	{"runc", "/usr/sbin/runc"},
}

// Programs installs whatever is missing, from all sources at once.
func Programs(ctx context.Context, home layout.Home, withWorker bool) error {
	// A failure elsewhere must not cancel apt-get halfway, so the group has no context.
	var group errgroup.Group
	group.Go(func() error { return fromDebian(ctx, nodePackages) })
	group.Go(func() error { return kubernetes(ctx, home, withWorker) })
	if withWorker {
		group.Go(func() error { return buildKonnectivity(ctx, home) })
	}
	for _, version := range etcdVersions {
		group.Go(func() error { return buildEtcd(ctx, home, version) })
	}
	return group.Wait()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func fromDebian(ctx context.Context, packages []debianPackage) error {
	var missing []string
	for _, p := range packages {
		if !exists(p.file) && !exists(filepath.Join("/usr/bin", p.name)) {
			missing = append(missing, p.name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("the cluster needs Debian's %s: %w", strings.Join(missing, ", "), err)
	}
	log.Printf("installing %s from Debian", strings.Join(missing, ", "))
	if err := shell.Run(exec.CommandContext(ctx, "apt-get", "update")); err != nil {
		return err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "apt-get", "install", "--yes", "--no-install-recommends",
		"--option=DPkg::Lock::Timeout=300")
	cmd.Args = append(cmd.Args, missing...)
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	return shell.Run(cmd)
}

// kubernetes makes one environment after the other, as they share micromamba's cache.
func kubernetes(ctx context.Context, home layout.Home, formerToo bool) error {
	const now, former = "=" + layout.KubernetesVersion, "=" + layout.FormerKubernetesVersion
	err := fromConda(ctx, home.CondaPrefix(), "kubernetes-server"+now, "kubernetes-node"+now, "kubernetes-client"+now, "coredns="+layout.CoreDNSVersion)
	if err != nil || !formerToo {
		return err
	}
	return fromConda(ctx, home.FormerPrefix(), "kubernetes-server"+former, "kubernetes-node"+former)
}

func fromConda(ctx context.Context, prefix string, packages ...string) error {
	complete := filepath.Join(prefix, ".complete")
	if exists(complete) {
		return nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return errors.New("micromamba is not on PATH; install it, as Kubernetes comes from conda-forge")
	}
	log.Printf("installing %s from conda-forge", strings.Join(packages, ", "))
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge")
	cmd.Args = append(cmd.Args, packages...)
	if err := shell.Run(cmd); err != nil {
		return err
	}
	return os.WriteFile(complete, nil, 0o644)
}
