package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

const (
	maxLogBytes = 32 << 20
	// tailBytes reaches back past the stacks that a Go program prints after its cause.
	tailBytes     = 256 << 10
	maxCauseBytes = 600
)

// fatalLine matches how cobra, the Go runtime, klog and zap each announce the end.
var fatalLine = regexp.MustCompile(`(?m)^(?:[Ee]rror: |panic: |fatal error: |F\d{4} |E\d{4} .*"command failed"|\{"level":"(?:fatal|panic)").*`)

// processLog is the file that a process writes to by itself, so that its output never waits for us.
type processLog struct {
	file *os.File
	// start is where the output of this run begins.
	start int64
}

func openLog(path string) (*processLog, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	start, _ := file.Seek(0, io.SeekEnd) // at worst, an earlier run's output is read too
	return &processLog{file: file, start: start}, nil
}

func (l *processLog) close() { _ = l.file.Close() }

// explain says why a process ended.
func (l *processLog) explain(state *os.ProcessState) error {
	end, err := l.file.Seek(0, io.SeekEnd)
	if err != nil || !state.Exited() {
		return errors.New(state.String())
	}
	from := max(0, end-tailBytes)
	if l.start <= end { // else it was rotated
		from = max(from, l.start)
	}
	tail, _ := io.ReadAll(io.NewSectionReader(l.file, from, end-from))
	if cause := causeIn(string(tail)); cause != "" {
		return fmt.Errorf("%s (%s)", cause, state)
	}
	return errors.New(state.String())
}

func causeIn(output string) string {
	cause := fatalLine.FindString(output)
	if cause == "" {
		output = strings.TrimSpace(output)
		cause = output[strings.LastIndexByte(output, '\n')+1:]
	}
	cause, _, _ = strings.Cut(cause, `,"stacktrace":`)
	cause = strings.TrimPrefix(strings.TrimPrefix(cause, "error: "), "Error: ")
	return strings.ToValidUTF8(cause[:min(len(cause), maxCauseBytes)], "")
}

// rotate moves the contents of a large log to PATH.1. The file stays, because its writer has it open.
func rotate(path string, limit int64) error {
	if info, _ := os.Stat(path); info == nil || info.Size() < limit {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path+".1", data, 0o600), os.Truncate(path, 0))
}
