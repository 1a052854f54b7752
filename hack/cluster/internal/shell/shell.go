// Package shell runs programs and waits for conditions, with errors that say what happened.
package shell

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// Self names the running program, even after a build has replaced its file.
const Self = "/proc/self/exe"

// Run runs cmd and puts its output into the error if it fails.
func Run(cmd *exec.Cmd) error {
	cmd.WaitDelay = time.Second // A cancelled command's children may keep the pipe open.
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args, " "), err, bytes.TrimSpace(output))
	}
	return nil
}

// IP runs commands of ip(8) in the caller's network namespace.
func IP(ctx context.Context, commands ...string) error {
	cmd := exec.CommandContext(ctx, "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	return Run(cmd)
}

// Await repeats try until it succeeds. The limit allows for a small, busy machine.
func Await(ctx context.Context, what string, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w; last attempt: %w", what, ctx.Err(), err)
		case <-time.After(300 * time.Millisecond):
		}
	}
}
