package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"filippo.io/age"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/local/supervisor"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/plane/status"
)

// UpOptions say which plane to run, and where.
type UpOptions struct {
	Dir  string
	File *manifest.File
	// EtcdTLSDir holds the files of an unmanaged plane's client Secret. Only the first start needs it.
	EtcdTLSDir string
	// Restore is the URL of a backup or a snapshot that a new plane starts from, and Identities open it.
	Restore    string
	Identities []age.Identity
	Progress   Progress
}

// Started says how to reach a plane that serves.
type Started struct {
	Name, Server, Kubeconfig string
	// Quiesced is true when only etcd runs, and Hibernated when nothing does, as the spec asks.
	Quiesced, Hibernated bool
}

// Up returns once the plane in the directory serves the spec, and leaves it running.
//
// A spec that it refuses changes nothing. If it fails later, it stops the plane if it started it.
func Up(ctx context.Context, o UpOptions) (*Started, error) {
	if err := checkLocal(o); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w; --dir must name a directory that you can write to", err)
	}
	dir, err := layout.Locate(o.Dir)
	if err != nil {
		return nil, err
	}
	unlock, err := dir.Lock(ctx, func() { o.Progress.Step(waitingForLock) })
	if err != nil {
		return nil, err
	}
	defer unlock()

	earlier, err := cutShort(ctx, dir)
	if err != nil {
		return nil, err
	}
	a, err := admit(ctx, dir, o, earlier)
	if err != nil {
		return nil, err
	}
	if note := podOnlyNote(o.File.Plane, a.former); note != "" {
		o.Progress.Note("note: " + note)
	}
	if err := a.readSource(ctx, o); err != nil {
		return nil, err
	}
	version := cmp.Or(o.File.Plane.Spec.Version, a.record.Versions().APIServers)
	release, err := layout.FindRelease(ctx, version, o.Progress)
	if err != nil {
		return nil, err
	}
	if err := a.store(ctx); err != nil {
		return nil, err
	}
	if o.File.Plane.Spec.Hibernated {
		o.Progress.Step("Stopping the plane")
		return &Started{Name: o.File.Plane.Name, Hibernated: true}, stopAll(ctx, dir)
	}
	if version != a.record.Version {
		a.former = nil // an upgrade has no way back
	}
	l := launch{dir: dir, progress: o.Progress, request: layout.Request{Release: release}}
	if a.newRecord {
		l.request.Restore = a.record.Restore
	}
	p, err := l.run(ctx, a.former)
	if err != nil {
		return nil, err
	}
	if m := dir.Report().Move; p.Record.Layout != a.record.Layout && m != nil {
		o.Progress.Note(status.DescribeMove(m))
	}
	for _, note := range leftToDo(dir.Report()) {
		o.Progress.Note("note: " + note)
	}
	return &Started{Name: p.Name, Server: p.URL(kubebin.APIServer), Kubeconfig: dir.Kubeconfig(), Quiesced: p.Quiesced()}, nil
}

// leftToDo lists what waits for a person in a plane that serves.
func leftToDo(report layout.Report) (notes []string) {
	for _, s := range report.Shards {
		if note := held(s); note != "" {
			notes = append(notes, note)
		}
	}
	if report.AddOnProblem != "" {
		notes = append(notes, "the objects for workers are not all applied: "+report.AddOnProblem)
	}
	return append(notes, certificateNotes(report)...)
}

// launch is one attempt to have a supervisor serve the stored spec.
type launch struct {
	dir      layout.Dir
	request  layout.Request
	progress Progress
	// started is true if the supervisor is this attempt's own.
	started bool
}

// run goes back to the former spec, if there is one, when the plane refuses the stored one.
func (l *launch) run(ctx context.Context, former *v1alpha1.HostedControlPlane) (*layout.Plane, error) {
	p, err := l.ask(ctx)
	if _, refused := errors.AsType[refusedError](err); refused && former != nil {
		l.progress.Note("Going back to the former spec, because of " + err.Error())
		former.Generation += 2
		failed := l.dir.SaveSpec(former)
		if failed == nil {
			_, failed = l.ask(ctx)
		}
		if failed == nil {
			return nil, fmt.Errorf("the plane in %s runs its former spec again: %w", l.dir, err)
		}
		err = errors.Join(err, failed)
	}
	if err != nil && l.started {
		l.progress.Note("Stopping what was started; the data stays")
		err = errors.Join(err, stopAll(context.WithoutCancel(ctx), l.dir))
	}
	return p, err
}

// ask returns once the plane serves what its directory holds.
func (l *launch) ask(ctx context.Context) (*layout.Plane, error) {
	l.request.ID = rand.Text()
	if err := l.dir.SaveRequest(l.request); err != nil {
		return nil, err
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
	// A supervisor that was ending may have answered this very request.
	if err := l.dir.SaveReport(layout.Report{}); err != nil {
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
