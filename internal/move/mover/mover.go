// Package mover carries a move from its snapshots to the opening of its destinations.
//
// It is a process of its own, and keeps nothing but in etcd. So it may be killed or frozen anywhere,
// and two may run at once: each attempt begins a term that shuts out all earlier ones.
package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"syscall"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/move/copier"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Job is one move.
type Job struct {
	// Record has the move. Reread returns it as it is by now.
	Record  *record.Record
	Reread  func(context.Context) (*record.Record, error)
	Cluster func(shard.Shard) (etcdcluster.Cluster, error)
	// Dir is the mover's own. The destinations' founders get their seeds from there.
	Dir string
	// BytesPerSecond limits the snapshots and the comparison, unless it is zero.
	BytesPerSecond int64
	Log            *slog.Logger
}

const (
	// maxPauses is how many may end without a commit, because each is felt by clients.
	maxPauses = 3
	// patience is how long attempts may keep failing. It outlasts the restart of a member.
	patience = 3 * time.Minute
)

type mover struct {
	Job
	before, after record.Layout
	transfers     []keyspace.Transfer
	pauses        int
	// seeded is true once Dir has the seeds.
	seeded bool
	// problem is why the last attempt failed, and failing since when none has got anywhere.
	problem string
	failing time.Time
	// doomed is true once an attempt has failed in a way that no other can mend.
	doomed bool
}

// errOutrun means that a source has begun a new history since its destination did.
var errOutrun = errors.New("its revisions are no longer below its destination's, as after a rebuild or an empty start")

// permanent are the failures that no other attempt can mend.
var permanent = []error{errOutrun, errNoRoom, dbfile.ErrNoSuchRevision, copier.ErrDiffers, rpctypes.ErrNoSpace, rpctypes.ErrRequestTooLarge, syscall.ENOSPC}

// Run returns once the move has been given up, or committed and opened, or ctx ends.
func Run(ctx context.Context, job Job) error {
	if job.Record.Move == nil {
		return errors.New("the plane's record has no move")
	}
	m := &mover{Job: job}
	m.before, m.after = job.Record.Layouts()
	m.transfers = keyspace.Transfers(m.before, m.after, job.Record.KeyPrefix)
	// Events first: a copy of theirs that waits for the others to be compared could expire meanwhile.
	slices.SortStableFunc(m.transfers, func(a, b keyspace.Transfer) int { return cmp.Compare(rank(a), rank(b)) })
	for gap := time.Duration(0); delay.Sleep(ctx, gap); {
		a := &attempt{mover: m}
		err := a.run(ctx)
		if a.close(); err == nil {
			return nil
		}
		if m.problem = err.Error(); m.failing.IsZero() || a.advanced.Load() {
			m.failing = time.Now()
		}
		doomed := slices.ContainsFunc(permanent, func(p error) bool { return errors.Is(err, p) })
		if gap = time.Second; a.paused || doomed && !m.doomed {
			gap = 0 // a fence may be standing
		}
		m.doomed = m.doomed || doomed
		m.Log.Warn("the attempt failed", "cause", err)
	}
	return context.Cause(ctx)
}

func rank(t keyspace.Transfer) int {
	if t.Carries("events") {
		return 0
	}
	return 1
}

// hopeless says why the move is to be given up, if it is.
func (m *mover) hopeless() string {
	switch {
	case m.pauses >= maxPauses:
		return fmt.Sprintf("%d pauses ended without a commit, the last because %s", m.pauses, m.problem)
	case !m.failing.IsZero() && time.Since(m.failing) > patience:
		return fmt.Sprintf("for %s the mover failed with: %s", patience, m.problem)
	case m.doomed:
		return m.problem
	}
	return ""
}
