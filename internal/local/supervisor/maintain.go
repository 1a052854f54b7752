package supervisor

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/shardplane/shardplane/internal/defrag"
	"github.com/shardplane/shardplane/internal/rollout"
)

// maintain restarts a shard's outdated members and defragments those that are due, until ctx ends.
func (s *supervisor) maintain(ctx context.Context, shard string) {
	names := s.want().shard(shard).MemberNames()
	members := shardRuntime{s, slices.DeleteFunc(slices.Clone(s.members), func(u *unit) bool { return !slices.Contains(names, u.name) })}
	for checked := time.Now(); s.pause(ctx, tick); {
		var err error
		switch {
		case members.outdated():
			err = s.rollOut(ctx, shard, members)
		case time.Since(checked) >= s.want().Defrag.Interval:
			err = s.defragIfDue(ctx, shard)
			checked = time.Now()
		}
		if err != nil && ctx.Err() == nil {
			s.log.Warn("maintenance failed and will be tried again", "shard", shard, "error", err)
			sleep(ctx, time.Second)
		}
	}
}

// rollOut holds the lock until the last member to restart serves again.
func (s *supervisor) rollOut(ctx context.Context, shard string, members shardRuntime) error {
	unlock, err := s.dir.LockShard(ctx, shard, func() { members.explain("shard " + shard + " is being defragmented") })
	if err != nil {
		return err
	}
	defer unlock()
	for {
		want := s.want()
		cluster, err := want.Cluster(want.shard(shard))
		if err != nil {
			return err
		}
		step, err := rollout.Advance(ctx, cluster, members)
		if err != nil || step.Action == rollout.Done && members.ready() {
			return err
		}
		members.explain("shard " + shard + ": " + step.String())
		if !s.pause(ctx, tick) {
			return nil
		}
	}
}

func (s *supervisor) defragIfDue(ctx context.Context, shard string) error {
	want := s.want()
	target, err := want.DefragTarget(want.shard(shard), want.Defrag.Thresholds)
	if err != nil {
		return err
	}
	step, err := target.Next(ctx)
	if err != nil || step.Action == defrag.Done {
		return err
	}
	if !step.Acts() {
		s.log.Warn("not defragmenting", "shard", shard, "reason", step.Reason)
		return nil
	}
	unlock, err := s.dir.LockShard(ctx, shard, func() {})
	if err != nil {
		return err
	}
	defer unlock()
	results, err := target.Run(ctx)
	if len(results) > 0 {
		s.log.Info("defragmented", "shard", shard, "result", defrag.Summary(results))
	}
	return err
}

// shardRuntime is one shard's members, as package rollout needs them.
type shardRuntime struct {
	s     *supervisor
	units []*unit
}

func (r shardRuntime) Processes(context.Context) ([]rollout.Process, error) {
	r.s.mu.Lock()
	defer r.s.mu.Unlock()
	processes := make([]rollout.Process, len(r.units))
	for i, u := range r.units {
		// A member that is not running needs no restart: it starts with the newest configuration.
		// One that was restarted is under way until it serves, unless the spec has changed again.
		outdated := u.report(r.s.desired).Outdated
		processes[i] = rollout.Process{Name: u.name, Outdated: outdated, InTransit: u.run == nil || u.run.stopping || u.restarting && !outdated}
		if u.run != nil {
			processes[i].Instance = strconv.Itoa(u.run.pid)
		}
	}
	return processes, nil
}

// Restart can ignore the instance, because a member's successor is never outdated.
func (r shardRuntime) Restart(_ context.Context, p rollout.Process) error {
	r.s.restart(r.units[slices.IndexFunc(r.units, func(u *unit) bool { return u.name == p.Name })])
	return nil
}

func (r shardRuntime) outdated() bool {
	return slices.ContainsFunc(r.units, func(u *unit) bool { return r.s.look(u).Outdated })
}

func (r shardRuntime) ready() bool {
	return !slices.ContainsFunc(r.units, func(u *unit) bool { return !r.s.look(u).Ready })
}

// explain tells why the outdated members still run.
func (r shardRuntime) explain(reason string) {
	r.s.update(func() {
		for _, u := range r.units {
			if report := u.report(r.s.desired); report.Outdated && report.Ready {
				u.waiting = reason
			}
		}
	})
}
