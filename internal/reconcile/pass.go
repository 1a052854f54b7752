package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// Pass is one reconciliation of one plane.
type Pass struct {
	HCP *v1alpha1.HostedControlPlane
	Now time.Time
	// The caller sets these once it knows that the data is this plane's. The pass changes Record in place.
	Record  *record.Record
	Applier Applier
	// Facts become the status. The caller and the Applier add what only they know.
	Facts conditions.Facts
	// Unseen is true while a job has yet to report, so that a restart keeps the status that it finds.
	Unseen bool
	// Next is the longest that the next pass may be put off.
	Next time.Duration

	*Reconciler
	runtime Runtime
	// plane and keys are set only if the spec is to be acted on.
	plane *plane.Plane
	keys  Keys
	// programs and api are set once the plane has been observed.
	programs observed.Programs
	api      apiTask
	// notices become Events once the record that they speak of is saved.
	notices []Notice
	// restoreFailure is why the restore's source cannot be used.
	restoreFailure string
	// controllerLeft names what has yet to end of the controllers, while the record holds them.
	controllerLeft string
}

// Notice is an Event that is due once the record is saved.
type Notice struct{ Kind, Reason, Message string }

// Begin starts a pass, which the next one is to follow within next.
func (r *Reconciler) Begin(hcp *v1alpha1.HostedControlPlane, runtime Runtime, next time.Duration) *Pass {
	p := &Pass{Reconciler: r, HCP: hcp, runtime: runtime, Now: time.Now(), Next: next}
	p.Facts.Unsupported = plane.Unsupported(&hcp.Spec)
	p.Facts.Restore.Status = hcp.Status.Restore // until more is known
	p.Facts.Backups.Status = hcp.Status.Backups
	return p
}

// Run takes the plane a step towards its spec. After record.ErrStale the caller starts again, and writes no status.
func (p *Pass) Run(ctx context.Context) error {
	stopErr := p.stopControllers(ctx)
	if errors.Is(stopErr, record.ErrStale) {
		return stopErr
	}
	p.Facts.Record, p.Facts.Move = p.Record, p.HCP.Status.Move
	// A plane whose spec cannot be acted on is still observed and healed, so that its status stays true.
	admitErr := p.admit(ctx)
	err := p.observe(ctx)
	switch {
	case err == nil && p.plane != nil && !p.awaitsInheritedVerdict():
		return errors.Join(p.apply(ctx), stopErr)
	case err == nil:
		err = p.standStill(ctx)
	}
	p.NoteRestore(ctx)
	p.noteBackups(ctx)
	return errors.Join(admitErr, err, stopErr)
}

// standStill ends the work that a plane must not go on with while its spec is not acted on.
func (p *Pass) standStill(ctx context.Context) error {
	p.restarts.Stop(p.HCP.Namespace)
	p.rewrites.Stop(p.HCP.Namespace)
	err := p.declineRestore(ctx)
	p.haltMove()
	return err
}

// halted says why the spec is not acted on until a person acts, if that is so.
func (p *Pass) halted() string {
	switch {
	case p.Facts.Refused != nil:
		return "the spec was refused"
	case p.Facts.PausedUntil != "":
		return "the plane was paused"
	case p.awaitsInheritedVerdict():
		return move.Inherited
	}
	return ""
}

// Again asks for the next pass within that time.
func (p *Pass) Again(after time.Duration) { p.Next = min(p.Next, after) }

// Refuse says why the spec is not acted on.
func (p *Pass) Refuse(reason string, format string, args ...any) {
	p.Facts.Refused = &conditions.Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Tell adds an Event for when the record has been saved.
func (p *Pass) Tell(n Notice) { p.notices = append(p.notices, n) }

func (p *Pass) key(job string) jobs.Key { return jobs.Key{Namespace: p.HCP.Namespace, Name: job} }
