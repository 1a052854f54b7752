package robustness

import (
	"context"
	"time"
)

// Await tries until it succeeds or ctx ends. It then returns the last error that was not due to that end.
func Await(ctx context.Context, try func(context.Context) error) (last error) {
	for began := time.Now(); ; {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		// A look may start a process, so a long wait must leave the processors to the plane.
		case <-time.After(min(50*time.Millisecond+time.Since(began)/20, time.Second)):
		}
	}
}
