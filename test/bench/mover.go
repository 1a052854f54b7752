package main

import (
	"errors"
	"time"

	"github.com/shardplane/shardplane/internal/local/proc"
)

const memoryPoll = 50 * time.Millisecond

// peakMemory runs do, and returns the most of its own that a process in the slot had resident meanwhile.
func peakMemory(slot proc.Slot, do func() error) (kib int64, _ error) {
	done := make(chan error)
	go func() { done <- do() }()
	for {
		select {
		case err := <-done:
			if err == nil && kib == 0 {
				err = errors.New("the mover's memory was never seen; that needs Linux's /proc")
			}
			return kib, err
		case <-time.After(memoryPoll):
		}
		pid, _ := slot.Holder()
		kib = max(kib, memoryOf(pid).anonymous)
	}
}
