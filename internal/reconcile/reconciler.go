// Package reconcile takes a plane to its spec and keeps it there, whatever it runs on. Every rule of a
// plane's life is called from here and nowhere else; a [Runtime] only reports and obeys.
//
// A [Pass] goes one way: it collects what the background jobs have seen, brings the record up to date,
// has the runtime run what the record says, and works out the status. It never waits for the plane's own
// servers. The jobs do, so a sick etcd holds up no other plane.
//
// The caller runs a pass whenever the spec, the record or an instance changes, when Options.Wake is called,
// and after Pass.Next. Progress lives in the record and in etcd, so it may die at any point.
package reconcile

import (
	"context"
	"sync"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// Options are what a caller decides for all its planes.
type Options struct {
	Pace Pace
	// Wake asks for a pass over the plane in a namespace.
	Wake func(namespace string)
	// NoNewShards is true while the EtcdSharding feature gate is off.
	NoNewShards bool
	// Replacements, Moves and Backups cap how many of each the planes have at once.
	Replacements, Moves, Backups *jobs.Semaphore
	// Observations bounds how many run at once, if it is set.
	Observations *jobs.Gate
	// Busy reports whether many planes wait for a pass, if it is set.
	Busy func() bool
}

// Pace is how quick a runtime is. A change to an instance brings any round forward.
type Pace struct {
	// These part two rounds of a job. A plane that is Calm is asked less, and at most every Busy in a rush.
	Changing, Failing, Settled, Calm, Busy time.Duration
	Jitter                                 float64
	// Step parts two steps of a rollout or a move.
	Step time.Duration
	// Start is how long a new instance may take before its absence is a fault.
	Start time.Duration
	// Restart is how long a member has to come back on a new template, unless it is zero.
	Restart time.Duration
	// Drain is how long clients take to leave the members that are to go.
	Drain time.Duration
	// HashesSettle outlasts the pause between two restarts of a rollout.
	HashesSettle time.Duration
}

// Recheck is for a plane that waits on something that wakes no pass.
const Recheck = 15 * time.Second

// Reconciler holds the background jobs of any number of planes, each of which has a namespace of its own.
type Reconciler struct {
	Options
	shards     *jobs.Runner[observeTrigger, observed.Shard]
	heals      *jobs.Runner[int, observed.Healing]
	restarts   *jobs.Runner[restartTrigger, restartResult]
	defrags    *jobs.Runner[string, v1alpha1.RequestStatus]
	apis       *jobs.Runner[apiTrigger, observed.API]
	rewrites   *jobs.Runner[encryption.Round, observed.Rewriting]
	moves      *jobs.Runner[moveTrigger, move.Report]
	recordings *jobs.Runner[int64, *recording]
	// defragmenting has the key of each of the defrags that holds its lock.
	defragmenting sync.Map
}

// New returns a reconciler whose jobs end with ctx.
func New(ctx context.Context, o Options) *Reconciler {
	shared := jobs.Options{Wake: o.Wake, Jitter: o.Pace.Jitter}
	return &Reconciler{
		Options:    o,
		shards:     jobs.NewRunner[observeTrigger, observed.Shard](ctx, shared).Behind(o.Observations),
		heals:      jobs.NewRunner[int, observed.Healing](ctx, shared),
		restarts:   jobs.NewRunner[restartTrigger, restartResult](ctx, shared),
		defrags:    jobs.NewRunner[string, v1alpha1.RequestStatus](ctx, shared),
		apis:       jobs.NewRunner[apiTrigger, observed.API](ctx, shared).Behind(o.Observations),
		rewrites:   jobs.NewRunner[encryption.Round, observed.Rewriting](ctx, shared),
		moves:      jobs.NewRunner[moveTrigger, move.Report](ctx, shared),
		recordings: jobs.NewRunner[int64, *recording](ctx, shared),
	}
}

// Forget ends a plane's jobs.
func (r *Reconciler) Forget(namespace string) {
	r.shards.Stop(namespace)
	r.heals.Stop(namespace)
	r.restarts.Stop(namespace)
	r.defrags.Stop(namespace)
	r.apis.Stop(namespace)
	r.rewrites.Stop(namespace)
	r.moves.Stop(namespace)
	r.recordings.Stop(namespace)
	r.Moves.Release(jobs.Key{Namespace: namespace})
	r.Backups.Release(jobs.Key{Namespace: namespace})
}

// Refresh has a plane observed anew, and all that has failed tried again. Passes are Unseen until then.
func (r *Reconciler) Refresh(namespace string) {
	r.shards.Expire(namespace)
	r.restarts.Expire(namespace)
	r.moves.Expire(namespace)
	r.apis.Stop(namespace)
	r.rewrites.Stop(namespace)
}

// canWait reports whether what was found calm at that time needs no call yet.
func (r *Reconciler) canWait(calmAt time.Time) bool {
	age := time.Since(calmAt)
	return age < failpoint.Period(r.Pace.Calm) || age < r.Pace.Busy && r.Busy != nil && r.Busy()
}
