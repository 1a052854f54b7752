package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
)

// process is a child whose output goes to a file.
type process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

func startProcess(path string, args []string, logPath string) (*process, error) {
	return startCommand(exec.Command(path, args...), logPath)
}

func startCommand(cmd *exec.Cmd, logPath string) (*process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	p := &process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = dieWithParent()
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stop kills the process. It returns an error if that had ended by itself, or logged a panic.
func (p *process) stop() error {
	name := filepath.Base(p.cmd.Path)
	ended := deaths.Death{Process: name, Ordered: !p.hasExited()}
	p.kill()
	ended.Cause = fmt.Sprintf("%s; its log ends:\n%s", p.cmd.ProcessState, p.logTail())
	log, err := os.ReadFile(p.logPath)
	return errors.Join(err, deaths.Judge(append(deaths.Panics(name, log), ended)))
}

// stopWith has the end of a test call stop, and fail if that does.
func stopWith(t testing.TB, stop func() error) {
	t.Cleanup(func() {
		if err := stop(); err != nil {
			t.Error(err)
		}
	})
}

// kill does not ask first: a graceful kube-apiserver waits up to a minute for open watches.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

func (p *process) logTail() string {
	const size = 4096
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-size):])
}
