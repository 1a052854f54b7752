package local

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/robustness"
)

func freeze(members ...status.Member) error {
	pids := make([]int, len(members))
	for i, m := range members {
		pids[i] = m.PID
	}
	return threads.Freeze(pids...)
}

func awaitEnd(ctx context.Context, pid int) error {
	return robustness.Await(ctx, func(context.Context) error { return threads.Ended(pid) })
}

// Crash kills members together, after damage, if given, has had each one's data directory. They are
// frozen meanwhile, because the supervisor restarts a dead process at once.
func Crash(ctx context.Context, damage func(dataDir string) error, members ...status.Member) error {
	for _, m := range members {
		if damage != nil {
			deaths.Damaged(m.PID)
		}
	}
	return kill(ctx, damage, members)
}

func kill(ctx context.Context, before func(dataDir string) error, members []status.Member) error {
	err := freeze(members...)
	for _, m := range members {
		if err == nil && before != nil {
			err = before(m.DataDir)
		}
	}
	for _, m := range members {
		err = errors.Join(err, threads.Signal(m.PID, syscall.SIGKILL))
	}
	for _, m := range members {
		err = errors.Join(err, awaitEnd(ctx, m.PID))
	}
	return err
}

// Wipe kills members, which come back to empty volumes.
func Wipe(ctx context.Context, members ...status.Member) error {
	return kill(ctx, os.RemoveAll, members)
}
