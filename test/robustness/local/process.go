package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/shardplane/shardplane/internal/status"
	"github.com/shardplane/shardplane/test/robustness"
)

func signal(pid int, sig syscall.Signal) error {
	// Zero and below would reach whole groups of processes.
	if pid <= 1 {
		return fmt.Errorf("%d is no process of the plane", pid)
	}
	return syscall.Kill(pid, sig)
}

// threadsAre returns nil if each thread that the process still has is in one of the states of proc(5).
func threadsAre(pid int, states string) error {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, thread := range threads {
		stat, _ := os.ReadFile(thread)
		if i := bytes.LastIndex(stat, []byte(") ")); i >= 0 && !bytes.ContainsAny(stat[i+2:i+3], states) {
			return fmt.Errorf("process %d has a thread in state %c", pid, stat[i+2])
		}
	}
	return err
}

// freeze returns once none of the members runs any more.
func freeze(ctx context.Context, members ...status.Member) (err error) {
	for _, m := range members {
		err = errors.Join(err, signal(m.PID, syscall.SIGSTOP))
	}
	for _, m := range members {
		err = errors.Join(err, robustness.Await(ctx, func(context.Context) error { return threadsAre(m.PID, "T") }))
	}
	return err
}

// awaitEnd counts a zombie as ended, because a container's first process may never reap it.
func awaitEnd(ctx context.Context, pid int) error {
	return robustness.Await(ctx, func(context.Context) error { return threadsAre(pid, "ZX") })
}

// Crash kills members together, after damage, if given, has had each one's data directory. They are
// frozen meanwhile, because the supervisor restarts a dead process at once.
func Crash(ctx context.Context, damage func(dataDir string) error, members ...status.Member) error {
	err := freeze(ctx, members...)
	for _, m := range members {
		if err == nil && damage != nil {
			err = damage(m.DataDir)
		}
	}
	for _, m := range members {
		err = errors.Join(err, signal(m.PID, syscall.SIGKILL))
	}
	for _, m := range members {
		err = errors.Join(err, awaitEnd(ctx, m.PID))
	}
	return err
}

// Wipe kills members, which come back to empty volumes.
func Wipe(ctx context.Context, members ...status.Member) error {
	return Crash(ctx, os.RemoveAll, members...)
}
