// Package jobs runs the jobs that talk to a plane, so that a sick etcd never holds up a worker.
//
// A reconciler says what should run and reads the latest result; it never waits for one. Results
// live only in memory, so a job must be able to find its answer again after a restart.
package jobs

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/failpoint"
)

// Job does one round of work, given the result of the round before. It returns its own result and
// the time until the next round, or zero for none.
type Job[R comparable] func(ctx context.Context, previous R) (result R, again time.Duration)

// Key names a job within a plane's namespace.
type Key struct{ Namespace, Name string }

// Runner runs at most one round at a time for each key. Between rounds a job costs only a timer.
type Runner[R comparable] struct {
	ctx  context.Context
	wake func(namespace string)
	gate *Gate

	mu   sync.Mutex
	jobs map[string]map[string]*entry[R] // by namespace, then name
}

type entry[R comparable] struct {
	key     Key
	ctx     context.Context
	cancel  context.CancelFunc
	job     Job[R] // nil once it has asked for no more rounds, so that what it holds is freed
	trigger string
	timer   *time.Timer
	nudged  chan struct{}

	running, rerun bool
	result         R
	hasResult      bool
}

// NewRunner returns a runner whose jobs end with ctx. It calls wake when a result changes.
func NewRunner[R comparable](ctx context.Context, wake func(namespace string)) *Runner[R] {
	return &Runner[R]{ctx: ctx, wake: wake, jobs: map[string]map[string]*entry[R]{}}
}

// Behind makes the runner's rounds wait at gate. Call it before any Keep.
func (r *Runner[R]) Behind(gate *Gate) *Runner[R] {
	r.gate = gate
	return r
}

// Keep makes job the one that key's next rounds run. A new key, or a trigger that differs from the
// last, starts a round as soon as none is running.
func (r *Runner[R]) Keep(key Key, trigger string, job Job[R]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, known := r.jobs[key.Namespace][key.Name]
	if !known {
		e = &entry[R]{key: key, nudged: make(chan struct{}, 1)}
		e.ctx, e.cancel = context.WithCancel(r.ctx)
		if r.jobs[key.Namespace] == nil {
			r.jobs[key.Namespace] = map[string]*entry[R]{}
		}
		r.jobs[key.Namespace][key.Name] = e
	}
	if !known || trigger != e.trigger {
		e.job, e.trigger = job, trigger
		r.start(e)
	} else if e.job != nil {
		e.job = job
	}
}

// Result returns the result of key's latest round, if one has finished.
func (r *Runner[R]) Result(key Key) (result R, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.jobs[key.Namespace][key.Name]; e != nil {
		return e.result, e.hasResult
	}
	return result, false
}

// Stop cancels a namespace's jobs and forgets their results.
func (r *Runner[R]) Stop(namespace string) { r.Retain(namespace) }

// start needs the lock held.
func (r *Runner[R]) start(e *entry[R]) {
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
		e.rerun = false
		r.mu.Unlock()
		result, again := job(e.ctx, previous)
		leave()
		if r.finish(e, result, again) {
			r.wake(e.key.Namespace)
		}
	}()
}

func (r *Runner[R]) finish(e *entry[R], result R, again time.Duration) (changed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.running = false
	if e.ctx.Err() != nil {
		return false // a round that was cut short says nothing about the plane
	}
	changed = !e.hasResult || result != e.result
	e.result, e.hasResult = result, true
	switch {
	case e.rerun:
		r.start(e)
	case again > 0:
		e.timer = time.AfterFunc(wait.Jitter(failpoint.Period(again), 0.2), func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.start(e)
		})
	default:
		e.job = nil
	}
	return changed
}

func (e *entry[R]) disarm() {
	if e.timer != nil {
		e.timer.Stop()
	}
}

// Retain is Stop for all of a namespace's jobs but the named ones.
func (r *Runner[R]) Retain(namespace string, names ...string) {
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
