// Package kubebin finds Kubernetes programs of an exact version, and fetches those that are missing.
//
// A program enters the cache by a rename, after it has reported the right version. So whatever is
// in the cache is whole and can be trusted without running it, however earlier callers ended.
package kubebin

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// The programs that Find knows.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Kubectl           = "kubectl"
)

const (
	assetsEnv  = "KUBEBUILDER_ASSETS"
	cacheEnv   = "SHARDPLANE_CACHE"
	releaseEnv = "SHARDPLANE_RELEASE_URL"
)

// The version becomes part of a path, a URL and a package specification.
var versionPattern = regexp.MustCompile(`^v\d+\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?$`)

// Find returns the absolute path of each named program at exactly version, such as "v1.34.3".
//
// It looks in $KUBEBUILDER_ASSETS, on $PATH and in its cache ($SHARDPLANE_CACHE, else "shardplane"
// in the user's cache directory). The rest comes from conda-forge if micromamba is installed and
// conda-forge has the version, else from the official release or the mirror of it that
// $SHARDPLANE_RELEASE_URL names. Progress, which may be nil, gets a line for each slow step.
func Find(ctx context.Context, version string, progress io.Writer, names ...string) (map[string]string, error) {
	if !versionPattern.MatchString(version) {
		return nil, fmt.Errorf("%q is not a Kubernetes version; write it like v1.34.3", version)
	}
	if progress == nil {
		progress = io.Discard
	}
	paths := make(map[string]string, len(names))
	var missing []string
	for _, name := range names {
		if _, known := condaPackages[name]; !known {
			return nil, fmt.Errorf("unknown Kubernetes program %q", name)
		}
		if path, found := installed(ctx, name, version); found {
			paths[name] = path
		} else {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return paths, nil
	}

	c, err := openCache("Kubernetes", version, progress)
	if err != nil {
		return nil, err
	}
	if err := c.fill(ctx, missing, c.fetch); err != nil {
		return nil, fmt.Errorf("get Kubernetes %s: %w", version, err)
	}
	for _, name := range missing {
		paths[name] = c.path(name)
	}
	return paths, nil
}

// installed looks among the user's own programs, and passes over those of another version.
func installed(ctx context.Context, name, version string) (string, bool) {
	dirs := append([]string{os.Getenv(assetsEnv)}, filepath.SplitList(os.Getenv("PATH"))...)
	for i, dir := range dirs {
		// Like os/exec, never run a program just because it lies in the working directory.
		if dir == "" || i > 0 && !filepath.IsAbs(dir) {
			continue
		}
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		if _, err := exec.LookPath(path); err == nil && checkVersion(ctx, path, version) == nil {
			return path, true
		}
	}
	return "", false
}
