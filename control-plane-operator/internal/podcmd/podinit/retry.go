package podinit

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/internal/etcd/member"
)

// patience is how long an init container tries before it exits. Kubelet starts it again, and
// meanwhile the cause stands in the pod's status, and from there in the plane's.
const patience = 90 * time.Second

// retry repeats attempt until it succeeds, its failure is final, or patience ends. A member that is
// held waits on, because kubelet's back-off would add minutes to the healing of its shard.
func retry(ctx context.Context, attempt func() (final bool, err error)) error {
	var said string
	for began, failing := time.Now(), time.Now(); ; {
		final, err := attempt()
		if errors.As(err, new(member.Held)) {
			failing = time.Now()
		}
		if err == nil || final || time.Since(failing) > patience {
			return err
		}
		if err.Error() != said {
			said = err.Error()
			slog.Info("waiting", "cause", err)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(min(time.Second+time.Since(began)/100, 5*time.Second)):
		}
	}
}

// LeaveLastWords makes err the container's termination message.
func LeaveLastWords(err error) error {
	if err != nil {
		Say(err.Error())
	}
	return err
}

// Say writes the container's termination message.
func Say(message string) {
	// Kubelet has made the file. Anywhere else there is none, and none is wanted.
	if f, err := os.OpenFile(corev1.TerminationMessagePathDefault, os.O_WRONLY|os.O_TRUNC, 0); err == nil {
		_, _ = f.WriteString(message) // failing that, kubelet takes the end of the log
		_ = f.Close()
	}
}
