package kubebin

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"
)

const probeTimeout = time.Minute

var reportedVersion = regexp.MustCompile(`(?m)^(?:Kubernetes|Client Version:) (v\S+)`)

// checkVersion runs the program and fails unless it reports exactly want.
func checkVersion(ctx context.Context, path, want string) error {
	name := filepath.Base(path)
	args := []string{"--version"}
	if name == Kubectl {
		args = []string{"version", "--client"}
	}
	out, err := output(ctx, path, args)
	if err != nil {
		return fmt.Errorf("ask %s for its version: %w", name, err)
	}
	match := reportedVersion.FindSubmatch(out)
	if match == nil {
		return fmt.Errorf("%s reports no version: %.80q", name, out)
	}
	if got := string(match[1]); got != want {
		return fmt.Errorf("%s is %s, not %s", name, got, want)
	}
	return nil
}

func output(ctx context.Context, path string, args []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for {
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.WaitDelay = time.Second
		out, err := cmd.Output()
		// A fork elsewhere in this process briefly holds a file that we just wrote open for writing.
		if !errors.Is(err, syscall.ETXTBSY) {
			return out, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
