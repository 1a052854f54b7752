package layout

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// Lock keeps out other commands that start, change or stop the plane. It locks the directory
// itself, so it leaves no trace in one that turns out not to be ours.
func (d Dir) Lock(ctx context.Context, onWait func()) (unlock func(), err error) {
	return lock(ctx, flock.New(string(d), flock.SetFlag(os.O_RDONLY)), onWait)
}

// LockShard takes a shard's maintenance lock, which all must hold who restart or defragment a member.
func (d Dir) LockShard(ctx context.Context, shard string, onWait func()) (unlock func(), err error) {
	return lock(ctx, flock.New(d.path(runDir, shard+".lock")), onWait)
}

func lock(ctx context.Context, l *flock.Flock, onWait func()) (func(), error) {
	locked, err := l.TryLock()
	if err == nil && !locked {
		onWait()
		_, err = l.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%w while another process held the lock on %s", context.Cause(ctx), l.Path())
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", l.Path(), err)
	}
	return func() { _ = l.Unlock() }, nil
}
