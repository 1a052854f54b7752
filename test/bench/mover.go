package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/shardplane/shardplane/internal/local/proc"
)

const memoryPoll = 50 * time.Millisecond

// peakMemory runs do, and returns the most that a process in the slot had resident meanwhile.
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
		kib = max(kib, memoryOf(pid).peak)
	}
}

// steps are when the mover first began each, so a failed attempt counts against the copy.
type steps struct{ copying, following, fencing time.Time }

func readSteps(path string) (s steps, _ error) {
	log, err := os.ReadFile(path)
	if err != nil {
		return s, err
	}
	for step, began := range map[string]*time.Time{"copying": &s.copying, "following": &s.following, "fencing": &s.fencing} {
		match := regexp.MustCompile(`(?m)^time=(\S+) level=INFO msg=` + step + `\b`).FindSubmatch(log)
		if match == nil {
			return s, fmt.Errorf("the mover's log has no step %s:\n%s", step, log)
		}
		if *began, err = time.Parse(time.RFC3339, string(match[1])); err != nil {
			return s, err
		}
	}
	return s, nil
}
