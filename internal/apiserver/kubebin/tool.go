package kubebin

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Tool is a program that is no part of Kubernetes, and that conda-forge has as one static file.
type Tool struct {
	Program, Package, Version string
	// Probe are arguments with which the program succeeds at once.
	Probe []string
}

// Find returns the path of the program: any version on $PATH, else the tool's own from the cache,
// which micromamba fills. Progress gets a line for each slow step.
func (t Tool) Find(ctx context.Context, progress io.Writer) (string, error) {
	if path, err := exec.LookPath(t.Program); err == nil {
		return path, nil
	}
	c, err := openCache(t.Package, t.Version, progress)
	if err != nil {
		return "", err
	}
	fetch := func(ctx context.Context, staging string, _ []string) error { return t.install(ctx, c, staging) }
	if err := c.fill(ctx, []string{t.Program}, fetch); err != nil {
		return "", fmt.Errorf("get %s %s: %w", t.Package, t.Version, err)
	}
	return c.path(t.Program), nil
}

func (t Tool) install(ctx context.Context, c cache, staging string) error {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return fmt.Errorf("put %s on PATH, or install micromamba, which fetches it from conda-forge", t.Program)
	}
	env, err := c.createEnv(ctx, micromamba, staging, t.Package+"=="+t.Version)
	if err != nil {
		return fmt.Errorf("%w; or put %s on PATH", err, t.Program)
	}
	staged := filepath.Join(staging, t.Program)
	if err := os.Rename(filepath.Join(env, "bin", t.Program), staged); err != nil {
		return fmt.Errorf("conda-forge: %w", err)
	}
	if _, err := output(ctx, staged, t.Probe); err != nil {
		return fmt.Errorf("conda-forge: run %s: %w", t.Program, err)
	}
	return c.keep(staged)
}
