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

	"github.com/shardplane/shardplane/internal/local/proc"
)

// keepRunning runs the unit's process again and again, until ctx ends.
func (s *supervisor) keepRunning(ctx context.Context, u *unit) {
	for backoff := minBackoff; ; {
		for s.wanted(u) == nil && s.pause(ctx, time.Second) {
			backoff = minBackoff
		}
		var cmd *exec.Cmd
		var want *desired
		prepared := s.retry(ctx, u, func() (err error) {
			if cmd, want = nil, s.wanted(u); want == nil {
				return nil
			}
			if err = s.supported(u); err == nil {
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
		r := &run{began: want, since: time.Now()}
		err := s.runOnce(ctx, u, r, cmd)
		if err == nil || time.Since(r.since) > steadyAfter {
			backoff = minBackoff
		}
		if err != nil {
			s.log.Warn("process ended", "process", u.name, "pid", r.pid, "cause", err, "backoff", backoff)
			s.pause(ctx, backoff)
			backoff = min(2*backoff, maxBackoff)
		}
	}
}

// wanted returns what the unit is to run with, or nil if it is not to run.
func (s *supervisor) wanted(u *unit) *desired {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !u.role.wanted(u.desired) {
		return nil
	}
	return u.desired
}

func (s *supervisor) supported(u *unit) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u.after != nil && !u.after().serves() {
		return fmt.Errorf("%s waits for %s", u.name, u.after().name)
	}
	return nil
}

// retry calls attempt until it succeeds or ctx ends: often at first, and less so as time passes.
func (s *supervisor) retry(ctx context.Context, u *unit, attempt func() error) bool {
	for began := time.Now(); ctx.Err() == nil; s.pause(ctx, min(25*time.Millisecond+time.Since(began)/100, time.Second)) {
		attempted := time.Now()
		err := attempt()
		if err == nil || ctx.Err() != nil {
			break
		}
		s.locked(func() {
			u.attempted = attempted
			if u.waiting != err.Error() {
				u.waiting = err.Error()
				s.touch(u)
			}
			if errors.As(err, new(hopeless)) && u.failure != u.waiting {
				s.log.Error("cannot start", "process", u.name, "cause", err)
				u.failure = u.waiting
				s.touch(u)
			}
		})
	}
	return ctx.Err() == nil
}

// runOnce returns when the process has ended, with nil if it was told to.
func (s *supervisor) runOnce(ctx context.Context, u *unit, r *run, cmd *exec.Cmd) (err error) {
	ctx, r.stop = context.WithCancel(ctx)
	defer r.stop()
	defer s.locked(func() {
		u.ended(r, err, s.dir.Log(u.name))
		s.touch(u)
	})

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
	if launched, err := s.launch(u, r, cmd); !launched {
		return err
	}

	var helpers sync.WaitGroup
	helpers.Go(func() {
		if s.retry(ctx, u, func() error { return u.role.settle(ctx, r.began) }) {
			started()
			s.noteReady(u, r)
		}
	})
	helpers.Go(func() {
		<-ctx.Done()
		proc.Terminate(cmd.Process, u.grace)
	})
	_ = cmd.Wait() // ProcessState says the same
	told := ctx.Err() != nil
	r.stop()
	helpers.Wait()
	if told {
		return nil
	}
	err = output.explain(cmd.ProcessState)
	r.crashed = cmd.ProcessState.Exited() && !strings.Contains(err.Error(), syscall.EADDRINUSE.Error())
	return err
}

// launch starts the process under mu, so that one which is no longer wanted is never missed by whoever ends it.
func (s *supervisor) launch(u *unit, r *run, cmd *exec.Cmd) (launched bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !u.role.wanted(u.desired) {
		return false, nil
	}
	if u.after != nil {
		r.support = u.after()
	}
	if err := s.dir.Slot(u.slot).Start(cmd); err != nil {
		return false, err
	}
	r.pid, u.run = cmd.Process.Pid, r
	s.log.Info("started", "process", u.name, "pid", r.pid)
	s.touch(u)
	return true, nil
}

func (s *supervisor) noteReady(u *unit, r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.Info("ready", "process", u.name)
	r.ready, u.restarting, u.unproven = true, false, false
	u.waiting, u.failure, u.falseStarts = "", "", 0
	s.announce()
	s.touch(u)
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
	// A controller cannot start while the apiservers are switched, which has a limit of its own.
	if !r.ready && !r.forsaken() && !u.desired.Record.Move.SwitchesServers() {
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
