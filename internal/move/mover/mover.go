// Package mover carries a move from its first key to the switch of traffic.
//
// It is a process of its own, and keeps nothing but in etcd. So it may be killed or frozen anywhere,
// and two may run at once: each attempt begins a term that shuts out all earlier ones.
package mover

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Servers are a plane's apiservers, as pods or as processes.
type Servers interface {
	// Standby returns a way to each apiserver of the new layout, or says why they are not all ready.
	Standby(ctx context.Context) ([]*rest.Config, error)
	// Switch sends all traffic to them, and returns once the old ones take no more. It may be repeated.
	Switch(ctx context.Context) error
	// Withdraw ends those of the new layout, which must not run on a copy that nobody keeps up.
	Withdraw(ctx context.Context) error
}

// Job is one move.
type Job struct {
	// Record has the move.
	Record  *record.Record
	Cluster func(shard.Shard) (etcdcluster.Cluster, error)
	Servers Servers
	// BytesPerSecond limits the first copy, unless it is zero.
	BytesPerSecond int64
	Log            *slog.Logger
}

// step names what an attempt does next, in the words of the status.
type step string

const (
	connecting step = "connecting"
	copying    step = "copying"
	following  step = "following"
	fencing    step = "fencing"
	draining   step = "draining"
	warming    step = "warming"
	committing step = "committing"
	switching  step = "switching"
	finished   step = "finished"
)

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
	// problem is why the last attempt failed, and failing since when none has got anywhere.
	problem string
	failing time.Time
	// doomed is true once an attempt has failed in a way that no other can mend.
	doomed bool
}

// errOutrun means that a source has begun a new history since its destination did.
var errOutrun = errors.New("its revisions are no longer below its destination's, as after a rebuild or an empty start")

// Run returns once the move has been given up, or committed and switched, or ctx ends.
func Run(ctx context.Context, job Job) error {
	if job.Record.Move == nil {
		return errors.New("the plane's record has no move")
	}
	m := &mover{Job: job}
	m.before, m.after = job.Record.Layouts()
	m.transfers = keyspace.Transfers(m.before, m.after, job.Record.KeyPrefix)
	for delay := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(delay):
		}
		a := &attempt{mover: m}
		err := a.run(ctx)
		if a.close(); err == nil {
			return nil
		}
		if m.problem = err.Error(); m.failing.IsZero() || a.advanced.Load() {
			m.failing = time.Now()
		}
		m.doomed = m.doomed || errors.Is(err, errOutrun) || errors.Is(err, rpctypes.ErrNoSpace)
		if delay = time.Second; a.paused {
			delay = 0 // a fence may be standing
		}
		m.Log.Warn("the attempt failed", "cause", err)
	}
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
