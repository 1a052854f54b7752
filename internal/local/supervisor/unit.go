package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
)

const (
	// stopGrace is how long a process has to end by itself. All of them survive being killed.
	stopGrace = 10 * time.Second

	minBackoff, maxBackoff = 250 * time.Millisecond, 10 * time.Second
	// steadyAfter is how long a process must have run for its next end to count as the first.
	steadyAfter = 30 * time.Second
	// falseStartLimit is how many starts in a row must end early before that counts as a failure.
	falseStartLimit = 2
	// healingLimit is the same for a member that may yet be replaced.
	healingLimit = 7
)

// role is what differs between kinds of process. Each call makes one attempt.
type role interface {
	// wanted reports whether the process is to run at all.
	wanted(want *desired) bool
	// prepare returns the command to run, once it is safe to run it.
	prepare(ctx context.Context, want *desired) (*exec.Cmd, error)
	// settle finishes what the start of the process began, and returns nil once it serves.
	settle(ctx context.Context, want *desired) error
}

// hopeless marks an error of prepare that needs a person. Any other is waited out.
type hopeless struct{ error }

// unit is one process that may have to run.
type unit struct {
	name string
	role role
	// after, if set, returns the one that must be ready before this one starts.
	after func() *unit
	// stop ends it for good, and done is closed once it has ended.
	stop context.CancelFunc
	done chan struct{}

	// The rest is guarded by the supervisor's mu.
	desired          *desired // under the layout that has it
	run              *run     // nil between processes
	waiting, failure string
	falseStarts      int
	// crashes counts the runs in a row that soon gave up by themselves.
	crashes int
	// unproven is true for a member that has yet to serve on new data, which is then not to blame.
	unproven   bool
	restarting bool
	// discard is a member's volume that is to be deleted before its next start.
	discard string
}

// forget drops all that is known of a member that has left. The caller holds the supervisor's mu.
func (u *unit) forget() {
	u.waiting, u.failure, u.falseStarts, u.crashes, u.restarting, u.discard = "", "", 0, 0, false, ""
}

// run is one life of a unit's process.
type run struct {
	pid   int
	since time.Time
	// crashed is true once it has ended with an error of its own, but for a port that is taken.
	crashed bool
	// began is what should run, as it was when this was started.
	began *desired
	// support is the unit that had to be ready first, if any.
	support *unit
	ready   bool
	// stop ends the process on purpose, after which stopping is true.
	stop     context.CancelFunc
	stopping bool
}

// forsaken reports whether the process that this one needs has been away since it started. The caller holds the supervisor's mu.
func (r *run) forsaken() bool {
	return r.support != nil && (!r.support.report().Ready || r.support.run.since.After(r.since))
}

func (u *unit) report() layout.ProcessReport {
	r := layout.ProcessReport{Name: u.name, Restarting: u.restarting, Waiting: u.waiting, Failure: u.failure}
	if u.run != nil {
		r.Ready, r.Outdated = u.run.ready && !u.run.stopping, u.run.began.fingerprints[u.name] != u.desired.fingerprints[u.name]
	}
	return r
}

func (s *supervisor) wantFor(u *unit) *desired {
	s.mu.Lock()
	defer s.mu.Unlock()
	return u.desired
}

func (s *supervisor) look(u *unit) layout.ProcessReport {
	s.mu.Lock()
	defer s.mu.Unlock()
	return u.report()
}

// restart ends a process gracefully, unless it has been replaced since it was seen to be outdated.
func (s *supervisor) restart(u *unit) {
	s.update(func() {
		if u.report().Outdated {
			s.end(u, forConfiguration)
		}
	})
}

const forConfiguration = "for a new configuration"

// end has a running process make way for its successor. The caller holds mu.
func (s *supervisor) end(u *unit, why string) {
	if !u.run.stopping {
		s.log.Info("restarting "+why, "process", u.name)
		u.run.stopping, u.restarting, u.waiting = true, true, u.name+" is restarting"
		u.run.stop()
	}
}

// keepRunning runs the unit's process again and again, until ctx ends.
func (s *supervisor) keepRunning(ctx context.Context, u *unit) {
	for backoff := minBackoff; ; {
		for !u.role.wanted(s.wantFor(u)) && s.pause(ctx, time.Second) {
			backoff = minBackoff
		}
		var cmd *exec.Cmd
		var want *desired
		prepared := s.retry(ctx, u, func() (err error) {
			if u.after != nil && !s.look(u.after()).Ready {
				return fmt.Errorf("%s waits for %s", u.name, u.after().name)
			}
			if cmd, want = nil, s.wantFor(u); u.role.wanted(want) {
				cmd, err = u.role.prepare(ctx, want)
			}
			return err
		})
		if !prepared {
			return
		}
		if cmd == nil {
			continue
		}
		began := time.Now()
		err := s.runOnce(ctx, u, cmd, want)
		if err == nil || time.Since(began) > steadyAfter {
			backoff = minBackoff
		}
		if err != nil {
			s.log.Warn("process ended", "process", u.name, "cause", err, "backoff", backoff)
			s.pause(ctx, backoff)
			backoff = min(2*backoff, maxBackoff)
		}
	}
}

// retry calls attempt until it succeeds or ctx ends: often at first, and less so as time passes.
func (s *supervisor) retry(ctx context.Context, u *unit, attempt func() error) bool {
	for began := time.Now(); ctx.Err() == nil; s.pause(ctx, min(25*time.Millisecond+time.Since(began)/100, time.Second)) {
		err := attempt()
		if err == nil || ctx.Err() != nil {
			break
		}
		s.update(func() {
			u.waiting = err.Error()
			if errors.As(err, new(hopeless)) && u.failure != u.waiting {
				s.log.Error("cannot start", "process", u.name, "cause", err)
				u.failure = u.waiting
			}
		})
	}
	return ctx.Err() == nil
}

// runOnce returns when the process has ended, with nil if it was told to.
func (s *supervisor) runOnce(ctx context.Context, u *unit, cmd *exec.Cmd, want *desired) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r := &run{began: want, since: time.Now(), stop: stop}
	if u.after != nil {
		r.support = u.after()
	}
	defer s.update(func() { u.ended(r, err, s.dir.Log(u.name)) })

	// The process is tethered to this thread, which must therefore outlive it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	proc.Tether(cmd)
	output, err := openLog(s.dir.Log(u.name))
	if err != nil {
		return err
	}
	defer output.close()
	cmd.Stdout, cmd.Stderr = output.file, output.file
	s.starting.RLock()
	started := sync.OnceFunc(s.starting.RUnlock)
	defer started()
	if err := s.dir.Slot(u.name).Start(cmd); err != nil {
		return err
	}
	r.pid = cmd.Process.Pid
	s.log.Info("started", "process", u.name, "pid", r.pid)
	s.update(func() { u.run = r })

	var helpers sync.WaitGroup
	helpers.Go(func() {
		if s.retry(ctx, u, func() error { return u.role.settle(ctx, want) }) {
			started()
			s.log.Info("ready", "process", u.name)
			s.update(func() {
				r.ready, u.restarting, u.unproven = true, false, false
				u.waiting, u.failure, u.falseStarts = "", "", 0
				s.announce()
			})
		}
	})
	helpers.Go(func() {
		<-ctx.Done()
		proc.Terminate(cmd.Process, stopGrace)
	})
	_ = cmd.Wait() // ProcessState says the same
	told := ctx.Err() != nil
	stop()
	helpers.Wait()
	if told {
		return nil
	}
	err = output.explain(cmd.ProcessState)
	r.crashed = cmd.ProcessState.Exited() && !strings.Contains(err.Error(), syscall.EADDRINUSE.Error())
	return err
}

// ended notes the end of a run. The caller holds the supervisor's mu.
func (u *unit) ended(r *run, cause error, logPath string) {
	u.run = nil
	if u.crashes++; !r.crashed || u.unproven || time.Since(r.since) > steadyAfter {
		u.crashes = 0
	}
	if cause == nil {
		return
	}
	u.waiting = fmt.Sprintf("%s ended: %v; its log is %s", u.name, cause, logPath)
	// A controller cannot start in a move's pause, and the move has a limit of its own.
	if !r.ready && !r.forsaken() && !u.desired.Record.Move.In(v1alpha1.MoveSwitching) {
		u.falseStarts++
	}
	limit := falseStartLimit
	if m, isMember := u.role.(*memberRole); isMember && u.crashes > 0 && m.replaceable(r.began) {
		limit = healingLimit
	}
	if u.falseStarts >= limit {
		u.failure = u.waiting
	}
}
