// Package sandbox keeps the cluster apart from the host, with namespaces and cgroups.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"
)

// ErrNotRunning means that no process holds a lock.
var ErrNotRunning = errors.New("not running")

// Claim holds the lock at path until this process ends. The kernel then answers for
// who the process is, so no process id is ever stored, and none can go stale.
func Claim(path string) error {
	// A bare descriptor, because the finalizer of an os.File would drop the lock.
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err == nil {
		err = unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	if err != nil {
		return fmt.Errorf("lock %s: %w", path, err)
	}
	return nil
}

// Holder returns the id, as the caller sees it, of the process that claimed path.
func Holder(path string) (int, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, ErrNotRunning
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil {
		return 0, fmt.Errorf("query the lock %s: %w", path, err)
	}
	switch {
	case lock.Type == unix.F_UNLCK:
		return 0, ErrNotRunning
	case lock.Pid <= 0:
		return 0, errors.New("the cluster runs outside this PID namespace; run this where `cluster up` ran")
	}
	return int(lock.Pid), nil
}

// Enter returns a command that runs with the mounts and the network of the process
// that claimed lock. The arguments may begin with further options of nsenter(1).
func Enter(ctx context.Context, lock string, args ...string) (*exec.Cmd, error) {
	pid, err := Holder(lock)
	if err != nil {
		return nil, err
	}
	return exec.CommandContext(ctx, "nsenter", append([]string{"--target", strconv.Itoa(pid), "--mount", "--net"}, args...)...), nil
}

// BecomeInit readies the first process of new PID and mount namespaces:
// from here on no mount reaches the host, and /proc shows only its own processes.
func BecomeInit() error {
	if os.Getpid() != 1 {
		return errors.New("only `cluster up` may start this command")
	}
	return Apply(
		Mount{Target: "/", Flags: unix.MS_REC | unix.MS_PRIVATE},
		Mount{Target: "/proc", Type: "proc"},
	)
}
