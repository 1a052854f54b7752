package local

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/shardplane/shardplane/internal/local/layout"
)

const (
	// supervisorGrace covers the supervisor's own wait for each of its three tiers of processes.
	supervisorGrace = 35 * time.Second
	orphanGrace     = 3 * time.Second

	waitingForLock = "Waiting for another command on this directory"
)

// Down stops every process of the plane at path, and keeps its data. It reports whether any ran.
// It needs neither the spec nor the record, so it also stops a plane whose files are damaged.
func Down(ctx context.Context, path string, progress Progress) (wasRunning bool, err error) {
	dir, err := locate(path)
	if err != nil {
		return false, err
	}
	unlock, err := dir.Lock(ctx, func() { progress.Step(waitingForLock) })
	if err != nil {
		return false, err
	}
	defer unlock()
	for _, slot := range dir.Slots() {
		if slot.Running() {
			progress.Step("Stopping the plane")
			return true, stopAll(ctx, dir)
		}
	}
	return false, nil
}

// stopAll ends the supervisor, and then whatever a killed one left behind.
func stopAll(ctx context.Context, dir layout.Dir) error {
	if err := dir.Slot(layout.Supervisor).Stop(ctx, supervisorGrace); err != nil {
		return err
	}
	slots := dir.Slots()
	errs := make([]error, len(slots))
	var stopping sync.WaitGroup
	for i, slot := range slots {
		stopping.Go(func() { errs[i] = slot.Stop(ctx, orphanGrace) })
	}
	stopping.Wait()
	return errors.Join(errs...)
}
