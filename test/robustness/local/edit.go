package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/robustness"
)

const mover = "mover"

// Editor makes the faults that edit a plane's shards. Each starts from the layout that the one before leaves.
type Editor struct {
	// Plane must have a Layout.
	Plane Plane
	Logf  func(format string, args ...any)
}

func (p Plane) with(l Layout) Plane {
	p.Layout = &l
	return p
}

// failpoints is beside the plane's directory, which takes no files of others.
func (p Plane) failpoints() string { return p.Dir + "-failpoints" }

// Edit is a move that nothing disturbs.
func (e *Editor) Edit(name string, to Layout) robustness.Fault {
	return e.fault(name, "no victim", func(ctx context.Context, m *move) error { return m.to.Up(ctx) }, to)
}

// Disturb is a move with a mishap. If the plane gives the move up, it must do so cleanly, and is then asked again.
func (e *Editor) Disturb(mishap Mishap, to Layout) robustness.Fault {
	f := e.fault(mishap.Name, "before "+string(mishap.Step), func(ctx context.Context, m *move) error {
		if err := m.haltAt(ctx, mishap.Step); err != nil {
			return err
		}
		if err := errors.Join(mishap.strike(ctx, m), m.resume()); err != nil {
			return err
		}
		err := m.awaitUp()
		if err == nil || !strings.Contains(err.Error(), "runs its former spec again") {
			return err
		}
		e.Logf("the move was given up: %v", err)
		if err := m.from.atRest(ctx, m.seen); err != nil {
			return err
		}
		return m.to.Up(ctx)
	}, to)
	f.RestartsAPIServer = mishap.Name == "kill-"+apiServer || mishap.Name == "kill-"+supervisor
	return f
}

// Revert begins a move and sets the spec back before a step. The mover wakes only after the verdict.
func (e *Editor) Revert(step fence.Step, to Layout) robustness.Fault {
	return e.fault("revert", "before "+string(step), func(ctx context.Context, m *move) error {
		return m.editAgain(ctx, step, m.from.with(to), func(s status.Plane) bool { return s.Move != nil && strings.Contains(s.Move.Message, "set back") })
	}, *e.Plane.Layout)
}

// EditTwice asks for a second move before a step of the first, which must be carried out all the same.
func (e *Editor) EditTwice(step fence.Step, first, second Layout) robustness.Fault {
	return e.fault("edit-twice", "before "+string(step), func(ctx context.Context, m *move) error {
		return m.editAgain(ctx, step, m.from.with(first), func(s status.Plane) bool { return generation(s) >= generation(m.before)+2 })
	}, first, second)
}

// DropRouter has the apiserver dial the shards itself. No shard may have a custom kind.
func (e *Editor) DropRouter() robustness.Fault {
	e.Plane.AutoRouter = true
	p := e.Plane
	gone := func(ctx context.Context) error {
		s, err := p.status(ctx)
		if err == nil && pidIn(s, router.Name) != 0 {
			err = errors.New("the router still runs")
		}
		return err
	}
	return robustness.Fault{
		Kind: "drop-router", Victim: router.Name, RestartsAPIServer: true, DropsRouter: true,
		Inject: func(ctx context.Context) (robustness.Evidence, error) { return gone, p.Up(ctx) },
	}
}

func generation(s status.Plane) int64 { return s.Conditions[0].ObservedGeneration }

// fault has play take the plane through the layouts.
func (e *Editor) fault(kind, victim string, play func(context.Context, *move) error, layouts ...Layout) robustness.Fault {
	f, m := robustness.Fault{Kind: kind, Victim: victim}, &move{from: e.Plane}
	for _, l := range layouts {
		f.Moves, f.Shards = append(f.Moves, e.Plane.Layout.movesTo(l)...), l.shards()
		e.Plane = e.Plane.with(l)
	}
	m.to = e.Plane
	f.Inject = func(ctx context.Context) (_ robustness.Evidence, err error) {
		if m.before, err = m.look(ctx); err != nil {
			return nil, err
		}
		return func(ctx context.Context) error {
			s, err := m.to.status(ctx)
			if err == nil {
				err = m.to.atRest(ctx, m.seen)
			}
			if err == nil && s.Move == nil {
				err = errors.New("the plane knows of no move")
			}
			if err == nil {
				e.Logf("%s", status.DescribeMove(s.Move))
			}
			return err
		}, play(ctx, m)
	}
	return f
}

// move is an edit under way.
type move struct {
	from, to Plane
	// before is the plane ahead of the edit, and halted the plane when its mover had stopped.
	before, halted status.Plane
	// seen has every process that was met.
	seen []status.Process
	// awaitUp waits for the latest `local up`, and interrupt ends it.
	awaitUp   func() error
	interrupt context.CancelFunc
}

func (m *move) look(ctx context.Context) (status.Plane, error) {
	s, err := m.from.status(ctx)
	m.seen = append(m.seen, s.Processes...)
	return s, err
}

func (m *move) beginUp(ctx context.Context, p Plane) {
	ctx, m.interrupt = context.WithCancel(ctx)
	m.awaitUp = sync.OnceValue(func() error { return p.Up(ctx) })
	go func(run func() error) { _ = run() }(m.awaitUp)
}

func (m *move) haltAt(ctx context.Context, step fence.Step) error {
	return m.haltOnWay(ctx, step, m.to)
}

// haltOnWay asks for a plane, and returns once the mover has stopped itself before the step.
func (m *move) haltOnWay(ctx context.Context, step fence.Step, to Plane) (err error) {
	dir := to.failpoints()
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, string(step)), nil, 0o600)); err != nil {
		return err
	}
	m.beginUp(ctx, to)
	if err := robustness.Await(ctx, func(context.Context) error {
		_, err := os.Stat(filepath.Join(dir, string(step)+".reached"))
		return err
	}); err != nil {
		return errors.Join(fmt.Errorf("the mover never got to %s", step), m.awaitUp())
	}
	if m.halted, err = m.look(ctx); err != nil {
		return err
	}
	return robustness.Await(ctx, func(context.Context) error { return threads.Stopped(pidIn(m.halted, mover)) })
}

// resume wakes the mover, unless it has been ended.
func (m *move) resume() error {
	if err := threads.Signal(pidIn(m.halted, mover), syscall.SIGCONT); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

// editAgain halts a move to first, asks for the final plane instead, and wakes the mover once that is taken.
func (m *move) editAgain(ctx context.Context, step fence.Step, first Plane, taken func(status.Plane) bool) error {
	if err := m.haltOnWay(ctx, step, first); err != nil {
		return err
	}
	m.interrupt()
	if m.awaitUp() == nil {
		return errors.New("local up succeeded while the mover stood still")
	}
	m.beginUp(ctx, m.to)
	err := robustness.Await(ctx, func(ctx context.Context) error {
		s, err := m.look(ctx)
		if err == nil && !taken(s) {
			return fmt.Errorf("the second edit has not been taken: %+v", s.Move)
		}
		return err
	})
	return errors.Join(err, m.resume(), m.awaitUp())
}

// pidIn returns zero for a process that does not run.
func pidIn(s status.Plane, name string) int {
	if i := slices.IndexFunc(s.Processes, func(p status.Process) bool { return p.Name == name }); i >= 0 {
		return s.Processes[i].PID
	}
	return 0
}
