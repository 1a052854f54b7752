package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const usagePoll = 10 * time.Millisecond

// memory is what a process has resident, in KiB.
type memory struct{ peak, anonymous, mapped int64 }

// memoryOf returns zeros for a process that does not run.
func memoryOf(pid int) (m memory) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for field, into := range map[string]*int64{"VmHWM:": &m.peak, "RssAnon:": &m.anonymous, "RssFile:": &m.mapped} {
		if _, rest, found := bytes.Cut(status, []byte(field)); found {
			_, _ = fmt.Sscan(string(rest), into) // digits
		}
	}
	return m
}

func (m *memory) raise(now memory) {
	*m = memory{max(m.peak, now.peak), max(m.anonymous, now.anonymous), max(m.mapped, now.mapped)}
}

// usage is what one program took.
type usage struct {
	memory
	wall, cpu time.Duration
	stdout    string
}

// watch runs a program. It polls for memory, because the peak that wait reports includes the parent's.
func watch(ctx context.Context, env []string, program string, args ...string) (u usage, _ error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), &stdout, &stderr
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return u, err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		u.raise(memoryOf(cmd.Process.Pid))
		select {
		case err := <-done:
			if err != nil {
				return u, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
			} else if u.peak == 0 {
				return u, errors.New("no memory was seen; that needs Linux's /proc")
			}
			u.wall, u.cpu, u.stdout = time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), strings.TrimSpace(stdout.String())
			return u, nil
		case <-time.After(usagePoll):
		}
	}
}

// usages are those of every run of one side.
type usages struct{ seconds, cpuSeconds, peakMiB, anonymousMiB, mappedMiB samples }

func (s *usages) add(u usage) {
	s.seconds, s.cpuSeconds = append(s.seconds, u.wall.Seconds()), append(s.cpuSeconds, u.cpu.Seconds())
	s.peakMiB = append(s.peakMiB, float64(u.peak)/1024)
	s.anonymousMiB, s.mappedMiB = append(s.anonymousMiB, float64(u.anonymous)/1024), append(s.mappedMiB, float64(u.mapped)/1024)
}
