package mover

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/move/fence"
)

const (
	standbyPoll = 250 * time.Millisecond
	// closeEnough is how quickly the copy must catch up for a pause to begin. After patience for
	// that, the deadline alone bounds the pause.
	closeEnough, closePatience = 50 * time.Millisecond, 10 * time.Second
	// restAfterPause lets controllers renew their Leases between two pauses.
	restAfterPause = 5 * time.Second
)

// awaitStandby returns when a pause would be short: the new apiservers are ready, their caches
// hold the copy, and the copy is close behind.
func (a *attempt) awaitStandby(ctx context.Context) error {
	rested := time.Now()
	if a.pauses > 0 {
		rested = rested.Add(restAfterPause)
	}
	if err := wait.PollUntilContextCancel(ctx, standbyPoll, true, func(ctx context.Context) (bool, error) {
		if time.Now().Before(rested) {
			return false, nil
		}
		servers, err := a.Servers.Standby(ctx)
		if err == nil {
			err = a.caches.connect(ctx, servers)
		}
		if err == nil {
			err = a.warm(ctx)
		}
		a.note(func(p *fence.Progress) {
			if p.Problem = ""; err != nil {
				p.Problem = err.Error()
			}
		})
		return err == nil, nil
	}); err != nil {
		return err
	}
	for first := time.Now(); ; {
		began := time.Now()
		if err := a.catchUp(ctx); err != nil || time.Since(began) < closeEnough || time.Since(first) > closePatience {
			return err
		}
	}
}

// warm does outside the pause what is slow the first time: a cache that no client has asked for is made only now.
func (a *attempt) warm(ctx context.Context) error {
	a.caches.takeChanged()
	revisions := map[string]int64{}
	for _, p := range keyspace.Destinations(a.transfers) {
		conn, err := a.reach(ctx, p)
		if err == nil {
			revisions[p.Name], err = etcdcluster.Revision(ctx, conn)
		}
		if err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return a.caches.await(ctx, a.caches.resources, revisions)
}

// pause is the only time in which clients cannot use the moving kinds.
func (a *attempt) pause(ctx context.Context, term fence.Term, stopCopying func()) (verdict fence.Verdict, _ error) {
	var fences []fence.Fence
	if err := a.eachFence(ctx, a.sources(), func(f fence.Fence) error {
		fences = append(fences, f)
		return nil
	}); err != nil {
		return verdict, err
	}
	// The clock runs while the process is frozen, so one that wakes late sends nothing more.
	ctx, cancel := context.WithTimeout(ctx, fence.Deadline)
	defer cancel()
	a.paused = true
	a.pauses++
	ticket, err := term.Open(ctx)
	if err != nil {
		return verdict, err
	}

	a.enter(fencing)
	verdict = fence.Verdict{Committed: true, FencedAt: time.Now()}
	checks := make(chan func(context.Context) error, len(fences))
	if err := each(ctx, fences, func(ctx context.Context, f fence.Fence) error {
		intact, err := f.Raise(ctx)
		checks <- intact
		return err
	}); err != nil {
		return verdict, err
	}
	close(checks)

	a.enter(draining)
	if err := a.catchUp(ctx); err != nil {
		return verdict, fmt.Errorf("drain the sources: %w", err)
	}
	stopCopying()

	// A client that lists again may be answered from a cache, and would take what that lacks for deleted.
	a.enter(warming)
	marks := map[string]int64{}
	for name, d := range a.destinations {
		if marks[name], err = d.Mark(ctx); err != nil {
			return verdict, fmt.Errorf("shard %s: %w", name, err)
		}
	}
	if err := a.caches.await(ctx, a.caches.takeChanged(), marks); err != nil {
		return verdict, err
	}
	for intact := range checks {
		if err := intact(ctx); err != nil {
			return verdict, err
		}
	}

	a.enter(committing)
	return verdict, ticket.Commit(ctx, verdict)
}

// finish goes forward from a commit. A destination that is away does not hold up the switch, which
// the other kinds need.
func (a *attempt) finish(ctx context.Context, verdict fence.Verdict) error {
	a.enter(switching)
	if err := errors.Join(a.open(ctx), a.Servers.Switch(ctx)); err != nil {
		return err
	}
	pause := time.Since(verdict.FencedAt)
	a.enter(finished)
	return a.ballot.Finish(ctx, a.note(func(p *fence.Progress) {
		var keys int64
		for _, s := range a.streams {
			keys += s.Keys()
		}
		p.Keys, p.Lag, p.Problem, p.Pause = max(p.Keys, keys), 0, "", pause
	}))
}

func (a *attempt) open(ctx context.Context) error {
	return a.eachFence(ctx, keyspace.Destinations(a.transfers), func(f fence.Fence) error { return f.Open(ctx) })
}

// AwaitClosed returns once nothing accepts connections at the addresses, as with an apiserver that
// has sent its clients away. It gives up after a while, because a node may be out of reach.
func AwaitClosed(ctx context.Context, addresses ...string) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	dialer := net.Dialer{Timeout: time.Second}
	_ = each(ctx, addresses, func(ctx context.Context, address string) error {
		return wait.PollUntilContextCancel(ctx, 25*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			conn, err := dialer.DialContext(ctx, "tcp", address)
			if err != nil {
				return true, nil //nolint:nilerr // that is the answer
			}
			return false, conn.Close()
		})
	})
}
