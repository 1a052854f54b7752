package backup

import (
	"context"
	"time"

	"github.com/shardplane/shardplane/support/shard"
)

const (
	// lockPatience is how long a backup waits for a shard's maintenance. It then goes on without the
	// lock, because a shard whose repair is stuck is the one that most needs a backup.
	lockPatience = 45 * time.Second
	// lockLimit is how long it keeps the lock, so that a slow store does not keep a shard from healing.
	lockLimit = 10 * time.Minute
)

// hold takes a shard's lock if it can, because a member that is defragmented during its snapshot serves
// nothing until that ends. The snapshot is sound without it. release may be called again.
func (j Job) hold(ctx context.Context, s shard.Shard) (release func()) {
	ctx, cancel := context.WithCancel(ctx)
	limit, held, done := time.AfterFunc(lockPatience, cancel), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		_ = j.Host.Hold(ctx, s, func(ctx context.Context) error {
			limit.Reset(lockLimit)
			close(held)
			<-ctx.Done()
			return nil
		})
	}()
	select {
	case <-held:
	case <-done:
	}
	return func() {
		limit.Stop()
		cancel()
		<-done
	}
}
