package local

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"filippo.io/age"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/credentials/rotate"
	"github.com/shardplane/shardplane/internal/local/layout"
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
	// At and NoChecksum set those fields of spec.restore.
	At         string
	NoChecksum bool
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
// A spec that it refuses changes nothing. If it fails later, it stops a plane that it started, unless its API serves.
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

	if err := dir.CheckSupervisor(); err != nil {
		return nil, err
	}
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
	if err := l.run(ctx, a.former); err != nil {
		return nil, err
	}
	p, err := dir.Load()
	if err != nil {
		return nil, err
	}
	report := dir.Report()
	if m := report.Status.Move; p.Record.Layout != a.record.Layout && m != nil {
		o.Progress.Note(status.DescribeMove(m))
	}
	for _, note := range leftToDo(report) {
		o.Progress.Note("note: " + note)
	}
	return &Started{Name: p.Name, Server: p.URL(kubebin.APIServer), Kubeconfig: dir.Kubeconfig(), Quiesced: p.Quiesced()}, nil
}

// leftToDo lists what waits for a person in a plane that serves.
func leftToDo(report layout.Report) (notes []string) {
	for _, s := range report.Status.Shards {
		if s.Rollout != nil && s.Rollout.Phase == v1alpha1.RolloutHeld {
			notes = append(notes, "shard "+s.Name+": "+s.Rollout.Message)
		}
	}
	for _, a := range report.Status.Certificates.Authorities {
		if a.Rotation != nil {
			notes = append(notes, "the rotation of "+rotate.Describe([]v1alpha1.AuthorityStatus{a}))
		}
	}
	return append(notes, report.Notes...)
}
