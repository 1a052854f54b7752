package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/support/shard"
)

// stage is what was measured at one size.
type stage struct {
	planes int
	// These are for the planes that the stage added.
	added                          int
	creation, creationCPU          time.Duration
	creationWrites, creationPasses int

	idle                 time.Duration
	idleCores            float64
	idleWrites           int
	sidecarChecks        int
	sidecarWrites        int
	restart, restartCPU  time.Duration
	restartWrites        int
	list                 time.Duration
	residentMiB, peakMiB float64
}

// lastEvents is for the Events of a plane that has just settled, which are sent in the background.
const lastEvents = 5 * time.Second

func (f *fleet) measure(ctx context.Context, size int, idle time.Duration) (stage, error) {
	s := stage{planes: size, added: size - f.size, idle: idle}
	for _, part := range []func(context.Context, *stage) error{f.measureCreation, f.measureIdle, f.measureSidecars, f.measureRestart, f.measureList} {
		if err := part(ctx, &s); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (f *fleet) measureCreation(ctx context.Context, s *stage) error {
	progress("creating %d planes", s.added)
	before, err := f.operator.usage(ctx)
	if err != nil {
		return err
	}
	go f.profile(ctx, fmt.Sprint("creation-", s.planes), fmt.Sprint("profile?seconds=", 1+s.added/3))
	began := time.Now()
	if err := f.grow(ctx, s.planes); err != nil {
		return err
	}
	s.creation = time.Since(began)
	after, err := f.quiet(ctx)
	delay.Sleep(ctx, lastEvents)
	if err = errors.Join(err, context.Cause(ctx)); err != nil {
		return err
	}
	s.creationPasses = int(after.passes - before.passes)
	writes, err := f.management.audit.writes()
	if s.creationCPU, s.creationWrites = after.cpu-before.cpu, len(writes); err == nil && len(writes) == 0 {
		return errors.New("the audit log has missed the operator's writes")
	}
	return err
}

// quiet waits until the operator has no plane to attend to.
func (f *fleet) quiet(ctx context.Context) (u usage, err error) {
	err = f.poll(ctx, "done with its queue", 1, func(ctx context.Context) (int, error) {
		if u, err = f.operator.usage(ctx); err != nil || u.busy > 0 {
			delay.Sleep(ctx, time.Duration(f.size)*time.Millisecond)
			return 0, errors.Join(err, context.Cause(ctx)) // a scrape has its cost
		}
		return 1, nil
	})
	return u, err
}

func (f *fleet) measureIdle(ctx context.Context, s *stage) error {
	progress("leaving %d planes alone for %s", s.planes, s.idle)
	before, err := f.operator.usage(ctx)
	if err != nil {
		return err
	}
	go f.profile(ctx, fmt.Sprint("idle-", s.planes), fmt.Sprint("profile?seconds=", max(1, int(s.idle.Seconds())-5)))
	if !delay.Sleep(ctx, s.idle) {
		return context.Cause(ctx)
	}
	after, err := f.operator.usage(ctx)
	if err != nil {
		return err
	}
	f.profile(ctx, fmt.Sprint("heap-", s.planes), "heap?gc=1")
	s.idleCores = (after.cpu - before.cpu).Seconds() / s.idle.Seconds()
	s.residentMiB, s.peakMiB = after.residentMiB, after.peakMiB
	s.idleWrites, err = f.unwantedWrites("while idle")
	return err
}

// measureRestart times a new operator until it has called every member and every API, and has an empty queue.
func (f *fleet) measureRestart(ctx context.Context, s *stage) error {
	progress("restarting the operator")
	if err := f.operator.stop(); err != nil {
		return err
	}
	began := time.Now()
	if err := f.restartOperator(ctx); err != nil {
		return err
	}
	go f.profile(ctx, fmt.Sprint("restart-", s.planes), fmt.Sprint("profile?seconds=", 1+s.planes/10))
	callees := 1
	for _, sh := range shard.FromSpec(&f.plane.Spec) {
		callees += int(sh.Replicas)
	}
	if err := f.poll(ctx, "called again", callees*s.planes, func(context.Context) (int, error) { return f.pods.calledSince(began), nil }); err != nil {
		return err
	}
	caughtUp, err := f.quiet(ctx)
	s.restart, s.restartCPU = time.Since(began), caughtUp.cpu
	delay.Sleep(ctx, min(s.idle, time.Minute))
	if err = errors.Join(err, context.Cause(ctx)); err != nil {
		return err
	}
	after, err := f.operator.usage(ctx)
	if err != nil {
		return err
	}
	s.peakMiB = max(s.peakMiB, after.peakMiB)
	s.restartWrites, err = f.unwantedWrites("after the restart")
	return err
}

func (f *fleet) unwantedWrites(when string) (int, error) {
	writes, err := f.management.audit.writes()
	for _, write := range writes[:min(len(writes), 10)] {
		progress("%s: %s", when, write)
	}
	return len(writes), err
}
