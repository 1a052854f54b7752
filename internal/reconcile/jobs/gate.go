package jobs

import (
	"context"
	"sync"
	"time"
)

// Gate bounds the rounds that work at once, so that a new operator does not call a whole fleet together.
type Gate struct {
	seats    chan struct{}
	patience time.Duration
	urgent   func(namespace string) bool
}

// NewGate lets that many rounds in. One that takes longer than patience is waiting on a sick plane,
// and goes on without its seat. Those of an urgent namespace need none.
func NewGate(seats int, patience time.Duration, urgent func(namespace string) bool) *Gate {
	return &Gate{seats: make(chan struct{}, seats), patience: patience, urgent: urgent}
}

// Enter waits for a seat, or until ctx ends.
func (g *Gate) Enter(ctx context.Context, namespace string) (leave func()) {
	return g.enter(ctx, namespace, nil)
}

// enter returns at once for a nil gate. It stops waiting when ctx ends, or when a nudge finds the namespace urgent.
func (g *Gate) enter(ctx context.Context, namespace string, nudged <-chan struct{}) (leave func()) {
	for g != nil && ctx.Err() == nil && !g.urgent(namespace) {
		select {
		case <-ctx.Done():
		case <-nudged:
		case g.seats <- struct{}{}:
			free := sync.OnceFunc(func() { <-g.seats })
			timer := time.AfterFunc(g.patience, free)
			return func() {
				timer.Stop()
				free()
			}
		}
	}
	return func() {}
}
