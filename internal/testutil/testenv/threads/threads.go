// Package threads freezes processes for tests, and tells when a signal has had its effect. That is
// later than its sending: one thread takes the signal once it gets a processor, and the others run on until then.
package threads

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// patience allows for a thread that is in a write to a slow disk.
const patience = time.Minute

var killed sync.Map

// Freeze returns once none of the processes runs any more.
func Freeze(pids ...int) error {
	for _, pid := range pids {
		if err := Signal(pid, syscall.SIGSTOP); err != nil {
			return err
		}
	}
	giveUp := time.Now().Add(patience)
	for _, pid := range pids {
		for err := Stopped(pid); err != nil; err = Stopped(pid) {
			if time.Now().After(giveUp) {
				return err
			}
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

// Signal refuses the numbers that stand for whole groups of processes, and the first process.
func Signal(pid int, signal syscall.Signal) error {
	if pid <= 1 {
		return fmt.Errorf("%d is no process that a test started", pid)
	}
	if signal == syscall.SIGKILL || signal == syscall.SIGTERM {
		killed.Store(pid, true)
	}
	if err := syscall.Kill(pid, signal); err != nil {
		return fmt.Errorf("send %q to process %d: %w", signal, pid, err)
	}
	return nil
}

// Killed reports whether Signal was asked to end the process.
func Killed(pid int) bool {
	_, found := killed.Load(pid)
	return found
}

// Stopped returns nil if no thread of the process can run.
// Without /proc it cannot tell, and returns nil.
func Stopped(pid int) error { return allIn(pid, "TZX") }

// Ended counts a zombie as ended, because a container's first process may never reap it.
func Ended(pid int) error {
	if _, err := os.Stat(fmt.Sprint("/proc/", pid)); err != nil && Signal(pid, 0) == nil {
		return fmt.Errorf("process %d exists", pid)
	}
	return allIn(pid, "ZX")
}

// allIn returns nil if each thread that the process still has is in one of the states of proc(5).
func allIn(pid int, states string) error {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, thread := range threads {
		stat, _ := os.ReadFile(thread)
		if i := bytes.LastIndex(stat, []byte(") ")); i >= 0 && !bytes.ContainsAny(stat[i+2:i+3], states) {
			return fmt.Errorf("process %d has a thread in state %c", pid, stat[i+2])
		}
	}
	return err
}
