// Package delay waits for a time, unless a context ends first.
package delay

import (
	"context"
	"time"
)

// Sleep reports whether ctx is still alive after the wait.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
