package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/shardplane/shardplane/internal/local/layout"
)

// withPlane starts a new plane, and stops it after use, which is told how long the start took.
// The plane's directory stays until the caller removes it.
func (b bench) withPlane(ctx context.Context, spec string, use func(p *layout.Plane, took time.Duration) error) (p *layout.Plane, err error) {
	dir, err := os.MkdirTemp(b.work, "plane-")
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := b.shardplane(ctx, "local", "up", "-f", spec, "--dir", dir); err != nil {
		return nil, err
	}
	took := time.Since(began)
	if p, err = layout.Dir(dir).Load(); err == nil {
		err = use(p, took)
	}
	return p, errors.Join(err, b.shardplane(context.WithoutCancel(ctx), "local", "down", "--dir", dir))
}

// measure is withPlane for a plane that is of no use afterwards.
func (b bench) measure(ctx context.Context, spec string, use func(p *layout.Plane, took time.Duration) error) error {
	p, err := b.withPlane(ctx, spec, use)
	if err != nil {
		return err
	}
	return os.RemoveAll(string(p.Dir))
}

func (b bench) shardplane(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, b.cli, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
