package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"syscall"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/sandbox"
	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
)

// Down removes the cluster, or what a crash left of it. Cached programs stay.
func Down(ctx context.Context, home layout.Home) error {
	unlock, err := lock(home)
	if err != nil {
		return err
	}
	defer unlock()
	return remove(ctx, home)
}

// remove runs to its end even after an interrupt. Mounts, links and firewall rules
// need no step: they exist only in namespaces that go with the processes.
func remove(ctx context.Context, home layout.Home) error {
	c, err := layout.Load(home)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := sandbox.Holder(home.RackLock()); err != nil && !errors.Is(err, sandbox.ErrNotRunning) {
		return err
	}
	if err := shell.Await(context.WithoutCancel(ctx), "the cluster's processes to end", func(context.Context) error {
		pid, err := sandbox.Holder(home.RackLock())
		switch {
		case errors.Is(err, sandbox.ErrNotRunning):
			return sandbox.RemoveCgroups(c.Cgroups, "")
		case err != nil:
			return err
		}
		return errors.Join(fmt.Errorf("process %d still runs", pid), syscall.Kill(pid, syscall.SIGKILL))
	}); err != nil {
		return err
	}
	return os.RemoveAll(home.State())
}

// keepLogs saves the logs of the daemons and the pods from the coming removal.
func keepLogs(home layout.Home) error {
	kept := home.Path("last-failure")
	if err := os.RemoveAll(kept); err != nil {
		return err
	}
	if err := os.Rename(home.State("logs"), kept); err != nil {
		return err
	}
	log.Printf("the logs are in %s", kept)
	return nil
}

// lock keeps two commands from making or removing the cluster at once.
func lock(home layout.Home) (unlock func(), err error) {
	if err := os.MkdirAll(home.Path(), 0o755); err != nil {
		return nil, err
	}
	dir, err := os.Open(home.Path())
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = dir.Close() }
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		unlock()
		return nil, fmt.Errorf("another command is making or removing the cluster: %w", err)
	}
	return unlock, nil
}
