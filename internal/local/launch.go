package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/local/supervisor"
)

// launch is one attempt to have a supervisor serve the stored spec.
type launch struct {
	dir      layout.Dir
	request  layout.Request
	progress Progress
	// started is true if the supervisor is this attempt's own.
	started bool
}

// run goes back to the former spec, if there is one, when the plane refuses the stored one.
func (l *launch) run(ctx context.Context, former *v1alpha1.HostedControlPlane) error {
	err := l.ask(ctx)
	if errors.As(err, new(refusedError)) && former != nil {
		l.progress.Note("Going back to the former spec, because of " + err.Error())
		former.Generation += 2
		failed := l.dir.SaveSpec(former)
		if failed == nil {
			failed = l.ask(ctx)
		}
		if failed == nil {
			return fmt.Errorf("the plane in %s runs its former spec again: %w", l.dir, err)
		}
		err = errors.Join(err, failed)
	}
	if err != nil {
		return l.abandon(ctx, err)
	}
	return nil
}

// abandon stops what a failed attempt has started. An API that serves stays, because the cure may need it.
func (l *launch) abandon(ctx context.Context, failure error) error {
	if !l.started {
		return failure
	}
	serves := slices.ContainsFunc(l.dir.Report().Status.Components, func(c v1alpha1.ComponentStatus) bool {
		return c.Name == kubebin.APIServer && c.Ready
	})
	if serves && l.dir.Slot(layout.Supervisor).Running() {
		return fmt.Errorf("%w\n  The API serves and is left running, for the kubeconfig %s", failure, l.dir.Kubeconfig())
	}
	l.progress.Note("Stopping what was started; the data stays")
	return errors.Join(failure, stopAll(context.WithoutCancel(ctx), l.dir))
}

// ask returns once the plane serves what its directory holds.
func (l *launch) ask(ctx context.Context) error {
	l.request.ID = rand.Text()
	if err := l.dir.SaveRequest(l.request); err != nil {
		return err
	}
	l.dir.Slot(layout.Supervisor).Thaw()
	return l.await(ctx)
}

func (l *launch) startSupervisor(ctx context.Context) error {
	if err := stopAll(ctx, l.dir); err != nil {
		return err
	}
	if err := adoptEtcdVersion(l.dir); err != nil {
		return err
	}
	// A supervisor that was ending may have answered this very request. Only what the record lacks is kept.
	last := l.dir.Report().Status
	kept := v1alpha1.HostedControlPlaneStatus{Certificates: last.Certificates, Encryption: last.Encryption}
	for _, s := range last.Shards {
		kept.Shards = append(kept.Shards, v1alpha1.ShardStatus{Name: s.Name, Defrag: s.Defrag})
	}
	if err := l.dir.SaveReport(layout.Report{Status: kept}); err != nil {
		return err
	}
	log, err := os.OpenFile(l.dir.Log(layout.Supervisor), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd, err := proc.Self(supervisor.Command, string(l.dir))
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = log, log
	proc.Detach(cmd)
	if err := l.dir.Slot(layout.Supervisor).Start(cmd); err != nil {
		return fmt.Errorf("start the supervisor: %w", err)
	}
	l.started = true
	go func() { _ = cmd.Wait() }()
	return nil
}
