package kubebin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// cache is the directory that holds the programs of one version.
type cache struct {
	dir      string
	product  string
	version  string
	progress io.Writer
}

func openCache(product, version string, progress io.Writer) (cache, error) {
	root := os.Getenv(cacheEnv)
	if root == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return cache{}, fmt.Errorf("no place to keep %s programs: %w; set %s to a directory", product, err, cacheEnv)
		}
		root = filepath.Join(base, "shardplane")
	}
	dir, err := filepath.Abs(filepath.Join(root, strings.ToLower(product), version+"-"+runtime.GOOS+"-"+runtime.GOARCH))
	return cache{dir: dir, product: product, version: version, progress: progress}, err
}

func (c cache) path(name string) string { return filepath.Join(c.dir, name) }

func (c cache) say(format string, args ...any) {
	_, _ = fmt.Fprintf(c.progress, format+"\n", args...)
}

func (c cache) lacks(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, err := exec.LookPath(c.path(name))
		return err == nil
	})
}

// fetcher puts programs into the cache, by way of a staging directory.
type fetcher func(ctx context.Context, staging string, names []string) error

// fill fetches what the cache lacks. A full cache is not written to, so it may be read-only.
func (c cache) fill(ctx context.Context, names []string, fetch fetcher) error {
	if len(c.lacks(names)) == 0 {
		return nil
	}
	lock, err := c.lock(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	if names = c.lacks(names); len(names) == 0 {
		return nil
	}

	// Under the lock, any staging directory is what a killed caller left behind. Each caller takes
	// a new one, because the killed caller's micromamba may still be writing.
	_ = os.RemoveAll(c.path(".staging"))
	if err := os.MkdirAll(c.path(".staging"), 0o755); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(c.path(".staging")) }()
	staging, err := os.MkdirTemp(c.path(".staging"), "")
	if err != nil {
		return err
	}
	return fetch(ctx, staging, names)
}

func (c cache) lock(ctx context.Context) (*flock.Flock, error) {
	lock := flock.New(c.path(".lock"))
	var locked bool
	err := os.MkdirAll(c.dir, 0o755)
	if err == nil {
		locked, err = lock.TryLock()
	}
	if err != nil {
		return nil, fmt.Errorf("%w; set %s to a directory that you can write to", err, cacheEnv)
	}
	if !locked {
		c.say("Waiting for another process that is fetching %s %s", c.product, c.version)
		if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
			return nil, fmt.Errorf("wait for %s: %w", lock.Path(), err)
		}
	}
	return lock, nil
}

func (c cache) fetch(ctx context.Context, staging string, names []string) error {
	var condaErr error
	if micromamba, err := exec.LookPath("micromamba"); err == nil {
		if condaErr = c.install(ctx, micromamba, staging, names); condaErr == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		c.say("conda-forge did not supply Kubernetes %s; trying the official release", c.version)
	}
	for _, name := range c.lacks(names) {
		if err := c.download(ctx, staging, name); err != nil {
			return errors.Join(condaErr, fmt.Errorf("%w; or put %s %s on PATH or in $%s", err, name, c.version, assetsEnv))
		}
	}
	return nil
}

// admit moves a staged program into the cache if it runs and has the right version.
func (c cache) admit(ctx context.Context, staged string) error {
	if err := checkVersion(ctx, staged, c.version); err != nil {
		return err
	}
	return c.keep(staged)
}

func (c cache) keep(staged string) error {
	// Without the flush, a power cut could leave a torn file under a trusted name.
	f, err := os.Open(staged)
	if err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(staged, c.path(filepath.Base(staged)))
}
