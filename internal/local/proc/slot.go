// Package proc starts processes that other programs can later find and stop, without trusting a pid file.
//
// Each process inherits a lock on the file that holds its pid. The kernel drops the lock when the
// process ends, however it ends, so a pid is believed only while it is still that process's.
package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

const (
	// inheritedFD is where a child finds its lock: the first of exec.Cmd's ExtraFiles.
	inheritedFD = 3
	poll        = 10 * time.Millisecond
	// killTimeout allows for a process that is stuck in a write to a slow disk.
	killTimeout = 30 * time.Second
	// unseenTimeout allows for a process that is ending, whose descriptors vanish before its lock.
	unseenTimeout = 5 * time.Second
)

// Slot is the path of the pid file of one process. Only one program at a time may Start in it.
type Slot string

// Holder reports whether a process runs in the slot. Its pid is 0 for an instant while it starts.
func (s Slot) Holder() (pid int, running bool) {
	f, err := os.Open(string(s))
	if err != nil {
		return 0, false
	}
	defer func() { _ = f.Close() }()
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
		return 0, false
	}
	text := make([]byte, 32)
	n, _ := f.Read(text)
	pid, _ = strconv.Atoi(string(bytes.TrimSpace(text[:n])))
	return max(pid, 0), true
}

// Running reports whether a process runs in the slot.
func (s Slot) Running() bool {
	_, running := s.Holder()
	return running
}

// Start starts cmd in the slot, which must be free.
func (s Slot) Start(cmd *exec.Cmd) error {
	if pid, running := s.Holder(); running {
		return fmt.Errorf("process %d still holds %s", pid, s)
	}
	// Emptied before it is locked, so that nobody takes the last holder's pid for the new one's.
	f, err := os.OpenFile(string(s), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", s, err)
	}
	cmd.ExtraFiles = []*os.File{f}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := writePID(f, cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return err
	}
	return nil
}

func writePID(f *os.File, pid int) error {
	_, err := f.WriteAt([]byte(strconv.Itoa(pid)+"\n"), 0)
	return err
}

// Stop asks the slot's process to end, kills it after grace, and returns once it is gone.
func (s Slot) Stop(ctx context.Context, grace time.Duration) error {
	began := time.Now()
	killAt := began.Add(grace)
	for asked := false; ; {
		pid, running := s.Holder()
		var err error
		switch {
		case !running:
			return nil
		case time.Since(killAt) > killTimeout:
			return fmt.Errorf("process %d, which holds %s, does not end", pid, s)
		case pid == 0:
		case !s.heldBy(pid):
			if !asked && time.Since(began) > unseenTimeout {
				return fmt.Errorf("%s is held by a process that is not %d here, as when it runs in another container; run this command where it was started", s, pid)
			}
		case time.Now().After(killAt):
			asked, err = true, syscall.Kill(pid, syscall.SIGKILL)
		case !asked:
			// A frozen process sees the first signal only after the second.
			asked, err = true, errors.Join(syscall.Kill(pid, syscall.SIGTERM), syscall.Kill(pid, syscall.SIGCONT))
		}
		if err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("signal process %d: %w", pid, err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(poll):
		}
	}
}

// Thaw lets the slot's process go on, if it is frozen.
func (s Slot) Thaw() { s.signal(syscall.SIGCONT) }

// Dismiss asks the slot's process to end, and does not wait for that.
func (s Slot) Dismiss() { s.signal(syscall.SIGTERM) }

func (s Slot) signal(signal syscall.Signal) {
	if pid, _ := s.Holder(); pid != 0 && s.heldBy(pid) {
		_ = syscall.Kill(pid, signal) // whoever waits for the process reports its silence
	}
}

// heldBy is false if pid is known not to have the slot's file open. A lock is seen from every
// container that shares the directory, but a pid names its holder only in the holder's own.
func (s Slot) heldBy(pid int) bool {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return true // no /proc describes our processes
	}
	held, err := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, inheritedFD))
	if err != nil {
		return errors.Is(err, os.ErrPermission)
	}
	named, err := os.Stat(string(s))
	return err == nil && os.SameFile(held, named)
}

// Tenancy is a process's own hold on the slot that it was started in.
type Tenancy struct {
	slot Slot
	file *os.File
}

// Occupy is for a process that was started in the slot and starts others, which must not inherit its lock.
func (s Slot) Occupy() (*Tenancy, error) {
	t := &Tenancy{slot: s, file: os.NewFile(inheritedFD, string(s))}
	if !t.InPlace() {
		return nil, fmt.Errorf("this process was not given the lock on %s", s)
	}
	syscall.CloseOnExec(inheritedFD)
	// The parent may have been killed before it wrote this.
	return t, writePID(t.file, os.Getpid())
}

// InPlace reports whether the slot's path still leads to this process's lock.
func (t *Tenancy) InPlace() bool {
	held, heldErr := t.file.Stat()
	named, namedErr := os.Stat(string(t.slot))
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}
