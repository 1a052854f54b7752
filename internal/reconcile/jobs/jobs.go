// Package jobs runs the jobs that talk to a plane, so that a sick etcd never holds up a worker.
//
// A reconciler says what should run and reads the latest result; it never waits for one. Results
// live only in memory, so a job must be able to find its answer again after a restart.
package jobs

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/shardplane/shardplane/internal/failpoint"
)

// Job does one round of work, given the result of the round before. It returns its own result and
// the time until the next round, or zero for none.
type Job[R comparable] func(ctx context.Context, previous R) (result R, again time.Duration)

// Key names a job within a plane's namespace.
type Key struct{ Namespace, Name string }

// Runner runs at most one round at a time for each key. Between rounds a job costs only a timer.
// T is all that is worth a round at once when it changes, and R a round's result.
type Runner[T, R comparable] struct {
	ctx     context.Context
	options Options
	gate    *Gate

	mu   sync.Mutex
	jobs map[string]map[string]*entry[T, R] // by namespace, then name
}

type entry[T, R comparable] struct {
	key     Key
	ctx     context.Context
	cancel  context.CancelFunc
	job     Job[R] // nil once it has asked for no more rounds, so that what it holds is freed
	trigger T
	timer   *time.Timer
	nudged  chan struct{}

	running, rerun bool
	result         R
	hasResult      bool
	// expired is true while the round under way began before Expire.
	expired bool
	// due has the next Keep start a round.
	due bool
}

// Options are shared by the runners of one reconciler.
type Options struct {
	// Wake is called when a result changes.
	Wake func(namespace string)
	// Jitter is the share by which a pause may be longer, so that a fleet's rounds drift apart.
	Jitter float64
}

// NewRunner returns a runner whose jobs end with ctx.
func NewRunner[T, R comparable](ctx context.Context, o Options) *Runner[T, R] {
	return &Runner[T, R]{ctx: ctx, options: o, jobs: map[string]map[string]*entry[T, R]{}}
}

// Behind makes the runner's rounds wait at gate. Call it before any Keep.
func (r *Runner[T, R]) Behind(gate *Gate) *Runner[T, R] {
	r.gate = gate
	return r
}

// Keep makes job the one that key's next rounds run. A new key, or a trigger that differs from the
// last, starts a round as soon as none is running.
func (r *Runner[T, R]) Keep(key Key, trigger T, job Job[R]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, known := r.jobs[key.Namespace][key.Name]
	if !known {
		e = &entry[T, R]{key: key, nudged: make(chan struct{}, 1)}
		e.ctx, e.cancel = context.WithCancel(r.ctx)
		if r.jobs[key.Namespace] == nil {
			r.jobs[key.Namespace] = map[string]*entry[T, R]{}
		}
		r.jobs[key.Namespace][key.Name] = e
	}
	if !known || trigger != e.trigger || e.due {
		e.due = false
		e.job, e.trigger = job, trigger
		r.start(e)
	} else if e.job != nil {
		e.job = job
	}
}

// Result returns the result of key's latest round, if one has finished.
func (r *Runner[T, R]) Result(key Key) (result R, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.jobs[key.Namespace][key.Name]; e != nil {
		return e.result, e.hasResult
	}
	return result, false
}

// Expire has a namespace's results count as missing, until a round that the next Keep starts has finished.
func (r *Runner[T, R]) Expire(namespace string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.jobs[namespace] {
		e.hasResult, e.expired, e.due = false, true, true
	}
}

// Stop cancels a namespace's jobs and forgets their results.
func (r *Runner[T, R]) Stop(namespace string) { r.Retain(namespace) }

// start needs the lock held.
func (r *Runner[T, R]) start(e *entry[T, R]) {
	e.disarm()
	if e.running {
		e.rerun = true
		select {
		case e.nudged <- struct{}{}: // it may be at the gate
		default:
		}
		return
	}
	if e.ctx.Err() != nil || e.job == nil {
		return
	}
	e.running = true
	go func() {
		leave := r.gate.enter(e.ctx, e.key.Namespace, e.nudged)
		r.mu.Lock()
		job, previous := e.job, e.result
		e.rerun, e.expired = false, e.due
		r.mu.Unlock()
		result, again := job(e.ctx, previous)
		leave()
		if r.finish(e, result, again) {
			r.options.Wake(e.key.Namespace)
		}
	}()
}

func (r *Runner[T, R]) finish(e *entry[T, R], result R, again time.Duration) (changed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.running = false
	if e.ctx.Err() != nil {
		return false // a round that was cut short says nothing about the plane
	}
	changed = !e.hasResult || result != e.result
	e.result, e.hasResult = result, !e.expired
	switch {
	case e.rerun:
		r.start(e)
	case again > 0:
		pause := failpoint.Period(again)
		pause += time.Duration(rand.Float64() * r.options.Jitter * float64(pause))
		e.timer = time.AfterFunc(pause, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.start(e)
		})
	default:
		e.job = nil
	}
	return changed
}

func (e *entry[T, R]) disarm() {
	if e.timer != nil {
		e.timer.Stop()
	}
}

// Retain is Stop for all of a namespace's jobs but the named ones.
func (r *Runner[T, R]) Retain(namespace string, names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, e := range r.jobs[namespace] {
		if !slices.Contains(names, name) {
			e.cancel()
			e.disarm()
			delete(r.jobs[namespace], name)
		}
	}
	if len(r.jobs[namespace]) == 0 {
		delete(r.jobs, namespace)
	}
}
