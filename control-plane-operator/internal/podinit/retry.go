package podinit

import (
	"context"
	"log/slog"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// patience is how long an init container tries before it exits. Kubelet starts it again, and
// meanwhile the cause stands in the pod's status, and from there in the plane's.
const patience = 90 * time.Second

// retry repeats attempt until it succeeds, its failure is final, or ctx ends.
func retry(ctx context.Context, attempt func() (final bool, err error)) error {
	var last error
	for {
		final, err := attempt()
		switch {
		case err == nil || final:
			return err
		case ctx.Err() != nil && last != nil:
			return last // it says more than an attempt that was cut short
		case last == nil || err.Error() != last.Error():
			slog.Info("waiting", "cause", err)
		}
		last = err
		select {
		case <-ctx.Done():
			return last
		case <-time.After(time.Second):
		}
	}
}

// leaveLastWords makes err the container's termination message.
func leaveLastWords(err error) error {
	if err == nil {
		return nil
	}
	// Kubelet has made the file. Anywhere else there is none, and none is wanted.
	if f, openErr := os.OpenFile(corev1.TerminationMessagePathDefault, os.O_WRONLY|os.O_TRUNC, 0); openErr == nil {
		_, _ = f.WriteString(err.Error()) // failing that, kubelet takes the end of the log
		_ = f.Close()
	}
	return err
}
