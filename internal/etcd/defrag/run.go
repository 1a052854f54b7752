package defrag

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/failpoint"
)

const (
	// memberTimeout is far above the minutes that the largest database takes on a slow disk.
	memberTimeout = 30 * time.Minute
	// recoveryTimeout is how long all members have to be healthy again after each one.
	recoveryTimeout = time.Minute
)

// Shard is a cluster and the rule for defragmenting it.
type Shard struct {
	Cluster    etcdcluster.Cluster
	Thresholds Thresholds
	// Room returns the free bytes on a member's volume.
	Room func(ctx context.Context, m etcdcluster.Member) (int64, error)
	// DrainPort is where the members serve DrainPath. Zero stands for each one's client port.
	DrainPort int
}

// Result is the outcome for one member.
type Result struct {
	Member        string
	Before, After int64
	Took          time.Duration
}

func (r Result) String() string {
	return fmt.Sprintf("%s went from %s to %s in %s", r.Member, size(r.Before), size(r.After), r.Took.Round(time.Millisecond))
}

// Summary says in a line what a run did.
func Summary(results []Result) string {
	lines := make([]string, len(results))
	for i, r := range results {
		lines[i] = r.String()
	}
	return strings.Join(lines, "; ")
}

// Next observes the shard and returns the step that Run would start with.
func (s Shard) Next(ctx context.Context) (Step, error) {
	return s.decide(ctx, s.Cluster.Observe(ctx), nil)
}

// Run defragments each member that is due, once, and returns those that it finished. It fails
// when it has to leave one out.
func (s Shard) Run(ctx context.Context) ([]Result, error) {
	var results []Result
	state := s.Cluster.Observe(ctx)
	if !state.AllHealthy() {
		return nil, errors.New(state.Problems())
	}
	// Each member takes at most two steps, unless elections keep undoing the handover.
	for range 4 * len(state) {
		step, err := s.decide(ctx, state, results)
		switch {
		case err != nil || step.Action == Done:
			return results, err
		case !step.Acts():
			return results, errors.New(step.Reason)
		}
		start := time.Now()
		if err := s.take(ctx, step); err != nil {
			return results, err
		}
		took := time.Since(start)
		if state, err = s.awaitAllHealthy(ctx); err != nil {
			return results, err
		}
		if m := step.Member; step.Action == Defragment {
			results = append(results, Result{Member: m.Name, Before: m.DBSize, After: state.Member(m.Name).DBSize, Took: took})
		}
	}
	return results, errors.New("leadership keeps returning to the member whose turn it is")
}

func (s Shard) decide(ctx context.Context, state etcdcluster.State, finished []Result) (Step, error) {
	o := observed{state: state, room: map[string]int64{}}
	for _, m := range state {
		if !s.Thresholds.Due(m) || slices.ContainsFunc(finished, func(r Result) bool { return r.Member == m.Name }) {
			continue
		}
		room, err := s.Room(ctx, m.Member)
		if err != nil {
			return Step{}, fmt.Errorf("read the free space of %s: %w", m.Name, err)
		}
		o.due, o.room[m.Name] = append(o.due, m), room
	}
	return next(o), nil
}

func (s Shard) take(ctx context.Context, step Step) error {
	if step.Action == MoveLeader {
		return s.Cluster.MoveLeader(ctx, step.Member, step.Successor)
	}
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	if step.Drain {
		return s.defragmentDrained(ctx, step.Member.Member)
	}
	return s.Cluster.Defragment(ctx, step.Member.Member)
}

// defragmentDrained keeps a member out of service until it has caught up again.
func (s Shard) defragmentDrained(ctx context.Context, m etcdcluster.Member) error {
	undrain, err := s.drain(ctx, m)
	if err != nil {
		return fmt.Errorf("take %s out of service: %w", m.Name, err)
	}
	defer undrain()
	// A drain takes seconds, in which the shard may have changed.
	state, err := s.awaitAllHealthy(ctx)
	if err != nil {
		return err
	}
	if successor, found := state.Successor(); found && state.Member(m.Name).Leader {
		if err := s.Cluster.MoveLeader(ctx, state.Member(m.Name), successor); err != nil {
			return err
		}
	}
	failpoint.Reach("defragmenting")
	if err := s.Cluster.Defragment(ctx, m); err != nil {
		return err
	}
	if state, err = s.awaitAllHealthy(ctx); err != nil {
		return err
	}
	// A member that was restarted has forgotten its last compaction's hash, and would scan its whole
	// database, under a lock, each time that the leader asks for it. A failure costs only that.
	_, _ = s.Cluster.HashByCompaction(ctx, state)
	return nil
}

func (s Shard) awaitAllHealthy(ctx context.Context) (etcdcluster.State, error) {
	deadline := time.After(recoveryTimeout)
	for {
		state := s.Cluster.Observe(ctx)
		if state.AllHealthy() {
			return state, nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-deadline:
			return nil, fmt.Errorf("the shard did not recover: %s", state.Problems())
		case <-time.After(time.Second):
		}
	}
}

// FreeBytes returns the space that an unprivileged process may still use on dir's file system.
func FreeBytes(dir string) (int64, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return 0, fmt.Errorf("statfs %s: %w", dir, err)
	}
	return int64(fs.Bavail * uint64(fs.Bsize)), nil
}
