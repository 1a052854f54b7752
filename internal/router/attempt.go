package router

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/delay"
)

const (
	// slowAfter is when a request that has no answer casts doubt on its link.
	slowAfter = 200 * time.Millisecond
	// maxAttempts ends a request that members keep failing. Waiting for a member does not count.
	maxAttempts = 30
	attemptGap  = 50 * time.Millisecond
)

// errOutdated means that the routing keys have changed, and that the request was therefore not applied.
var errOutdated = status.Error(codes.Aborted, "router: the shard's routing keys keep changing")

// retry marks the error of an attempt that had no effect, and that another may get past.
type retry struct{ error }

// broken reports whether err is about the way to the shard, and not the shard's answer to a request.
func broken(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.Canceled, codes.Internal:
		return true
	case codes.Unknown: // such as raft's "proposal dropped". To repeat what an overloaded member refuses would add to its load
		return status.Convert(err).Message() != rpctypes.ErrTooManyRequests.Error()
	default:
		return false
	}
}

// attempts calls try until it returns something other than a retry.
func (u *upstream) attempts(ctx context.Context, key []byte, try func(*view) error) error {
	for n := 1; ; n++ {
		v, err := u.acquire(ctx, key)
		if err != nil {
			return err
		}
		err = try(v)
		again, is := errors.AsType[retry](err)
		switch {
		case !is:
			return err
		case n == maxAttempts || ctx.Err() != nil:
			return again.error
		}
		u.metrics.repeats.WithLabelValues(u.name).Inc()
		if n > 1 && u.now.Load() == v && v.serves() {
			u.doubt()
			delay.Sleep(ctx, attemptGap)
		}
	}
}

// repeatable sends a request that may be applied any number of times. It goes with the router to another member.
func (u *upstream) repeatable(ctx context.Context, key []byte, send func(context.Context, *view) error) error {
	return u.attempts(ctx, key, func(v *view) error {
		call, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(v.link.inUse, cancel)()
		defer time.AfterFunc(slowAfter, u.doubt).Stop()
		err := send(call, v)
		if broken(err) || errors.Is(err, errOutdated) {
			return retry{err}
		}
		return err
	})
}
