package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/manifest"
)

// withPlane starts a new plane, and stops it after use, which is told how long the start took.
// The plane's directory stays until the caller removes it.
func (b bench) withPlane(ctx context.Context, spec string, use func(p *layout.Plane, took time.Duration) error, flags ...string) (p *layout.Plane, err error) {
	dir, err := os.MkdirTemp(b.work, "plane-")
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := b.shardplane(ctx, append([]string{"local", "up", "-f", spec, "--dir", dir}, flags...)...); err != nil {
		return nil, err
	}
	took := time.Since(began)
	if p, err = layout.Dir(dir).Load(); err == nil {
		err = use(p, took)
	}
	return p, errors.Join(err, b.shardplane(context.WithoutCancel(ctx), "local", "down", "--dir", dir))
}

// measure is withPlane for a plane that is of no use afterwards.
func (b bench) measure(ctx context.Context, spec string, use func(p *layout.Plane, took time.Duration) error, flags ...string) error {
	p, err := b.withPlane(ctx, spec, use, flags...)
	if err != nil {
		return err
	}
	return os.RemoveAll(string(p.Dir))
}

// editedSpec writes a variant of the spec, and returns its path.
func (b bench) editedSpec(name string, edit func(*v1alpha1.ManagedEtcdSpec)) (string, error) {
	return b.editedPlane(name, func(spec *v1alpha1.HostedControlPlaneSpec) { edit(spec.Etcd.Managed) })
}

func (b bench) editedPlane(name string, edit func(*v1alpha1.HostedControlPlaneSpec)) (string, error) {
	file, err := manifest.ReadFile(b.spec, nil)
	if err != nil {
		return "", err
	}
	if file.Plane.Spec.Etcd.Managed == nil {
		return "", errors.New("the spec must have managed shards")
	}
	edit(&file.Plane.Spec)
	edited, err := yaml.Marshal(file.Plane)
	if err != nil {
		return "", err
	}
	path := filepath.Join(b.work, name)
	return path, os.WriteFile(path, edited, 0o600)
}

func (b bench) shardplane(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, b.cli, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// exemptAdmin is a client that flow control does not hold back, and that has no timeout.
func exemptAdmin(p *layout.Plane) (*rest.Config, error) {
	config, err := p.Dir.Admin()
	if err == nil {
		config.Timeout = 0
	}
	return config, err
}
