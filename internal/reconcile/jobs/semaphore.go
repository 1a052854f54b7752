package jobs

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Semaphore caps how much of one kind of work a fleet does at once. A nil one has no limit.
type Semaphore struct {
	Limit int
	// Longest is how long a holder counts, unless it is zero.
	Longest time.Duration
	// Recorded returns the holders that an earlier process admitted, and since when. It is asked until it has answered.
	Recorded func(context.Context) (map[Key]time.Time, error)

	mu      sync.Mutex
	holders map[Key]time.Time
}

// Full reports whether another would have to wait.
func (s *Semaphore) Full(ctx context.Context, now time.Time) (bool, error) {
	if s == nil {
		return false, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.full(ctx, now)
}

// TryAcquire reports whether key was admitted.
func (s *Semaphore) TryAcquire(ctx context.Context, key Key, now time.Time) (bool, error) {
	if s == nil {
		return true, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if full, err := s.full(ctx, now); err != nil || full {
		return false, err
	}
	s.holders[key] = now
	return true, nil
}

// Release does nothing for a key that holds nothing.
func (s *Semaphore) Release(key Key) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.holders, key)
}

func (s *Semaphore) full(ctx context.Context, now time.Time) (bool, error) {
	if s.holders == nil {
		recorded, err := s.Recorded(ctx)
		if err != nil {
			return false, err
		}
		s.holders = recorded
	}
	maps.DeleteFunc(s.holders, func(_ Key, since time.Time) bool { return s.Longest > 0 && now.Sub(since) > s.Longest })
	return len(s.holders) >= s.Limit, nil
}
