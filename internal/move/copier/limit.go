package copier

import (
	"context"

	"golang.org/x/time/rate"
)

// Limit is a number of bytes a second. The zero value is none.
type Limit struct{ limiter *rate.Limiter }

// NewLimit returns none for zero.
func NewLimit(bytesPerSecond int64) Limit {
	if bytesPerSecond <= 0 {
		return Limit{}
	}
	return Limit{rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(bytesPerSecond, 1<<20)))}
}

// Wait returns once that many more bytes are within the limit.
func (l Limit) Wait(ctx context.Context, bytes int) error {
	for ; l.limiter != nil && bytes > 0; bytes -= l.limiter.Burst() {
		if err := l.limiter.WaitN(ctx, min(bytes, l.limiter.Burst())); err != nil {
			return err
		}
	}
	return nil
}
