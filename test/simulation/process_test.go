package simulation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing/synctest"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
)

var pace = reconcile.Pace{
	Changing: time.Second, Failing: 5 * time.Second, Settled: 10 * time.Second, Calm: time.Minute,
	Step: time.Second, Start: time.Minute, Drain: 2 * time.Second, HashesSettle: 5 * time.Second,
}

// process is one life of an operator or a supervisor, and its reconcile.Runtime.
type process struct {
	*world
	ctx   context.Context
	crash context.CancelFunc
	born  time.Time
	// waiting are the calls that have yet to be let through. The world's mu guards it.
	waiting []*call
	// faultsSeen has, for each job, the shard's count of faults when it last read the members live.
	faultsSeen map[context.Context]int
}

type call struct {
	what, subject string
	proceed       chan struct{}
}

func (w *world) startProcess(ctx context.Context) *process {
	p := &process{world: w, born: time.Now(), faultsSeen: map[context.Context]int{}}
	p.ctx, p.crash = context.WithCancel(ctx)
	core := reconcile.New(p.ctx, reconcile.Options{Pace: pace, Wake: func(string) { w.wake() }})
	go func() {
		for p.ctx.Err() == nil {
			next := time.NewTimer(p.runPass(core))
			select {
			case <-p.ctx.Done():
			case <-w.wakeups:
			case <-next.C:
			}
			next.Stop()
		}
	}()
	return p
}

func (p *process) runPass(core *reconcile.Reconciler) (next time.Duration) {
	if p.call(p.ctx, "begin a pass", "") != nil {
		return 0
	}
	select {
	case <-p.wakeups: // this pass sees what that was for
	default:
	}
	hcp := *p.hcp // an edit replaces the object, and a pass only the status
	pass := core.Begin(&hcp, p, time.Hour)
	pass.Record = p.record.Copy()
	pass.Applier = &applier{process: p, pass: pass, read: p.record}
	err := pass.Run(p.ctx)
	if errors.Is(err, record.ErrStale) || p.ctx.Err() != nil {
		return 0
	}
	if !pass.Record.HoldsControllers() && !p.record.HoldsControllers() {
		p.controllersStopped = false
	}
	if errors.Join(err, pass.Publish(p.ctx, err, func() error { return p.writeStatus(hcp.Status) })) != nil {
		return time.Second
	}
	return pass.Next
}

func (p *process) writeStatus(status v1alpha1.HostedControlPlaneStatus) error {
	p.hcp = new(*p.hcp)
	p.hcp.Status = status
	p.writes++
	return nil
}

// call returns when it is the caller's turn. All that it then does up to its next call is one step.
func (p *process) call(ctx context.Context, what, subject string) error {
	c := &call{what, subject, make(chan struct{})}
	p.mu.Lock()
	p.waiting = append(p.waiting, c)
	p.mu.Unlock()
	select {
	case <-c.proceed:
	case <-p.ctx.Done():
	}
	return cmp.Or(p.ctx.Err(), ctx.Err())
}

// read lets a pass read its caches without a turn of its own.
func (p *process) read(ctx context.Context, from reconcile.Source, what, subject string) error {
	if from == reconcile.Cached && ctx == p.ctx {
		return ctx.Err()
	}
	return p.call(ctx, what, subject)
}

var errNoReply = errors.New("the connection broke before the reply")

// reply is the result of a write that has been carried out.
func (p *process) reply() error {
	if p.stormy && p.IntN(20) == 0 {
		return errNoReply
	}
	return nil
}

// letOneThrough reports whether any call was waiting.
func (p *process) letOneThrough() bool {
	synctest.Wait()
	if len(p.waiting) == 0 {
		return false
	}
	// Goroutines arrive in any order, which the seed must not depend on.
	slices.SortStableFunc(p.waiting, func(a, b *call) int { return cmp.Or(cmp.Compare(a.what, b.what), cmp.Compare(a.subject, b.subject)) })
	i := p.IntN(len(p.waiting))
	c := p.waiting[i]
	p.waiting = slices.Delete(p.waiting, i, i+1)
	close(c.proceed)
	synctest.Wait()
	return true
}
