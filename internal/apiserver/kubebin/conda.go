package kubebin

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// condaPackages names the conda-forge package of each program.
var condaPackages = map[string]string{
	APIServer:         "kubernetes-server",
	ControllerManager: "kubernetes-server",
	Scheduler:         "kubernetes-server",
	Kubectl:           "kubernetes-client",
}

// install fetches the packages that hold names, and keeps every program of ours that is in them.
func (c cache) install(ctx context.Context, micromamba, staging string, names []string) error {
	var packages, programs []string
	for program, pkg := range condaPackages {
		if slices.ContainsFunc(names, func(name string) bool { return condaPackages[name] == pkg }) {
			packages = append(packages, pkg+"=="+strings.TrimPrefix(c.version, "v"))
			programs = append(programs, program)
		}
	}
	slices.Sort(packages)
	packages = slices.Compact(packages)
	env, err := c.createEnv(ctx, micromamba, staging, packages...)
	if err != nil {
		return err
	}

	for _, name := range c.lacks(programs) {
		// Out of its environment first, to prove that it needs no library from there.
		staged := filepath.Join(staging, name)
		if err := os.Rename(filepath.Join(env, "bin", name), staged); err != nil {
			return fmt.Errorf("conda-forge: %w", err)
		}
		if err := c.admit(ctx, staged); err != nil {
			return fmt.Errorf("conda-forge: %w", err)
		}
	}
	return nil
}

// createEnv unpacks packages into an environment below staging, and returns its directory.
func (c cache) createEnv(ctx context.Context, micromamba, staging string, packages ...string) (string, error) {
	c.say("Fetching %s from conda-forge", strings.Join(packages, " and "))

	// A root of our own needs no privileges, and leaves the user's environments alone.
	root, env := filepath.Join(staging, "mamba"), filepath.Join(staging, "env")
	cmd := exec.CommandContext(ctx, micromamba, append([]string{
		"create", "--yes", "--quiet", "--root-prefix", root, "--prefix", env,
		"--override-channels", "--channel", "conda-forge", "--no-deps",
	}, packages...)...)
	cmd.Env = append(os.Environ(), "CONDA_PKGS_DIRS="+filepath.Join(root, "pkgs"), "MAMBA_REGISTER_ENVS=false")
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("micromamba: %w: %s", err, bytes.TrimSpace(out))
	}
	return env, nil
}
