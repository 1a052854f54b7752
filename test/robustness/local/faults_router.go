package local

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/robustness"
)

const (
	// routerFreeze outlasts the clients' patience, so that what they gave up on arrives late.
	routerFreeze = 6 * time.Second
	// strandTime lets every client send a write, and is less than the router waits for a member.
	strandTime = 400 * time.Millisecond
)

func (p Plane) killRouter(ctx context.Context, _ Shard, _ int) (robustness.Evidence, error) {
	pid, err := p.PID(ctx, router.Name)
	if err != nil {
		return nil, err
	}
	return p.restarted(router.Name, pid), threads.Signal(pid, syscall.SIGKILL)
}

func (p Plane) freezeRouter(ctx context.Context, s Shard, _ int) (robustness.Evidence, error) {
	p.Deaths.Allow(deaths.LostLeases)
	pid, err := p.PID(ctx, router.Name)
	if err == nil {
		err = threads.Freeze(pid)
	}
	if err != nil {
		return nil, err
	}
	time.Sleep(routerFreeze)
	return s.serves, errors.Join(threads.Stopped(pid), threads.Signal(pid, syscall.SIGCONT))
}

// loseAnswers kills each member while the other two are frozen. The writes that it had passed on to them are
// applied when they thaw, and the router never hears of it.
func (p Plane) loseAnswers(ctx context.Context, s Shard, _ int) (evidence robustness.Evidence, err error) {
	for i := range s.Members {
		if s, err = p.Shard(ctx, Custom); err != nil {
			return nil, err
		}
		victim, others := s.Members[i], slices.Delete(slices.Clone(s.Members), i, i+1)
		if err = freeze(others...); err == nil {
			time.Sleep(strandTime)
			err = Crash(ctx, nil, victim)
		}
		for _, m := range others {
			err = errors.Join(err, threads.Signal(m.PID, syscall.SIGCONT))
		}
		evidence = p.restarted(victim.Name, victim.PID)
		if err = errors.Join(err, robustness.Await(ctx, evidence)); err != nil {
			return nil, err
		}
	}
	return evidence, nil
}
