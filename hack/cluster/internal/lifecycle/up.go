// Package lifecycle makes, uses and removes the cluster, from outside it.
package lifecycle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/shardplane/shardplane/hack/cluster/internal/assets"
	"github.com/shardplane/shardplane/hack/cluster/internal/install"
	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/pki"
	"github.com/shardplane/shardplane/hack/cluster/internal/rack"
	"github.com/shardplane/shardplane/hack/cluster/internal/sandbox"
	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
	"github.com/shardplane/shardplane/hack/cluster/internal/volumes"
)

// Up makes a new cluster. A failed start leaves only its logs.
func Up(ctx context.Context, home layout.Home, spec layout.Spec) error {
	unlock, err := lock(home)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := sandbox.Holder(home.RackLock()); !errors.Is(err, sandbox.ErrNotRunning) {
		return errors.New("a cluster is already up; use it with `cluster exec` or remove it with `cluster down`")
	}
	cgroups, err := sandbox.PlanCgroups(home)
	if err != nil {
		return err
	}
	if err := remove(ctx, home); err != nil {
		return fmt.Errorf("remove what a crashed cluster left: %w", err)
	}
	if err := install.Programs(ctx, home, spec.WithWorker); err != nil {
		return err
	}
	began := time.Now()
	log.Printf("starting %d nodes", spec.Size)
	if err := start(ctx, layout.Cluster{Home: home, Spec: spec, Cgroups: cgroups}); err != nil {
		return errors.Join(err, keepLogs(home), remove(ctx, home))
	}
	log.Printf("the cluster is up after %s", time.Since(began).Round(time.Second))
	return nil
}

func start(ctx context.Context, c layout.Cluster) error {
	if err := c.Save(); err != nil {
		return err
	}
	if err := pki.Generate(c); err != nil {
		return fmt.Errorf("make certificates: %w", err)
	}
	if err := rack.Start(ctx, c); err != nil {
		return err
	}
	if err := preload(ctx, c); err != nil {
		return err
	}
	if err := rack.PowerOn(ctx, c.Home, c.Nodes()...); err != nil {
		return err
	}
	if err := applyAddons(ctx, c); err != nil {
		return err
	}
	return awaitReady(ctx, c)
}

// preload packs the images afresh, which takes too little time to risk a stale cache.
func preload(ctx context.Context, c layout.Cluster) error {
	images, err := install.Images(ctx, c)
	if err != nil {
		return err
	}
	tarballs := make([]string, len(images))
	for i, image := range images {
		tarballs[i] = c.State("images", "base-"+strconv.Itoa(i)+".tar")
		if err := image.Write(tarballs[i]); err != nil {
			return err
		}
	}
	return rack.Load(ctx, c.Home, tarballs...)
}

func applyAddons(ctx context.Context, c layout.Cluster) error {
	manifests, err := assets.Addons(assets.AddonValues{
		Domain: c.Domain, DNS: c.DNS(), DNSImage: layout.CoreDNSImage, DNSNode: layout.ControlNode.Name(),
		Classes: volumes.Classes, Provisioner: volumes.Provisioner,
	})
	if err != nil {
		return err
	}
	cmd, err := Command(ctx, c.Home, "kubectl", "create", "--validate=false", "--filename=-")
	if err != nil {
		return err
	}
	cmd.Stdin = bytes.NewReader(manifests)
	return shell.Run(cmd)
}

func awaitReady(ctx context.Context, c layout.Cluster) error {
	for _, check := range []struct {
		what    string
		command []string
	}{
		{"the nodes", []string{"kubectl", "wait", "nodes", "--all", "--for=condition=Ready"}},
		{"CoreDNS", []string{"kubectl", "wait", "--namespace=kube-system", "deployment/dns", "--for=condition=Available"}},
		{"Service names", []string{"getent", "hosts", "kubernetes.default.svc"}},
	} {
		if err := shell.Await(ctx, check.what, func(ctx context.Context) error {
			cmd, err := Command(ctx, c.Home, check.command...)
			if err != nil {
				return err
			}
			return shell.Run(cmd)
		}); err != nil {
			return err
		}
	}
	return nil
}

// Load puts images on every node. It keeps copies for the nodes that are off.
func Load(ctx context.Context, home layout.Home, tarballs ...string) error {
	for _, tarball := range tarballs {
		if err := load(ctx, home, tarball); err != nil {
			return err
		}
	}
	return nil
}

func load(ctx context.Context, home layout.Home, tarball string) error {
	data, err := os.ReadFile(tarball)
	if err != nil {
		return err
	}
	kept := home.State("images", fmt.Sprintf("%d-%s", time.Now().UnixNano(), filepath.Base(tarball)))
	if err := os.WriteFile(kept, data, 0o600); errors.Is(err, os.ErrNotExist) {
		return errNotUp
	} else if err != nil {
		return err
	}
	return rack.Load(ctx, home, kept)
}
