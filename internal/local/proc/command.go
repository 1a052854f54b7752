package proc

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// Self returns a command that runs this program again.
func Self(args ...string) (*exec.Cmd, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	// Linux can still run a program whose file was replaced or deleted, as `go install` and `go run` do.
	const running = "/proc/self/exe"
	if self, err := os.Stat(running); err == nil {
		if named, err := os.Stat(path); err != nil || !os.SameFile(self, named) {
			cmd.Path = running
		}
	}
	return cmd, nil
}

// Detach makes cmd outlive this process and its terminal, and keeps it from holding open any
// directory or pipe of this process's caller.
func Detach(cmd *exec.Cmd) {
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// Go passes on the descriptors that it inherited itself, such as a shell's 3>&1.
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

// Terminate asks a child to end, and kills it after grace. Someone else must be waiting for it.
func Terminate(child *os.Process, grace time.Duration) {
	// A frozen process sees the first signal only after the second.
	_ = child.Signal(syscall.SIGTERM)
	_ = child.Signal(syscall.SIGCONT)
	for killAt := time.Now().Add(grace); child.Signal(syscall.Signal(0)) == nil; time.Sleep(poll) {
		if time.Now().After(killAt) {
			_ = child.Kill()
			return
		}
	}
}
