package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/etcd/rollout"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// leaveAfter is how long members that leave have to send their clients away.
const leaveAfter = sharedPortPoll + drainLimit

// refused is why a shard cannot be given its spec until a person acts.
type refused struct{ error }

// converge holds the shard's lock until it is as the spec wants it, and every member serves.
func (k *shardManager) converge(ctx context.Context) error {
	unlock, err := k.s.dir.LockShard(ctx, k.shard, func() { k.explain("it is being defragmented") })
	if err != nil {
		return err
	}
	defer unlock()
	for (k.unsettled() || !k.ready()) && k.serves() && !k.waitsForMove() {
		if err := k.advance(ctx); err != nil {
			return err
		}
		if !k.s.pause(ctx, tick) {
			return nil
		}
	}
	return nil
}

// advance takes at most one step with the record or the members, and says what it waits for.
func (k *shardManager) advance(ctx context.Context) error {
	want := k.current()
	if k.endUnits(want) {
		return nil
	}
	cluster, err := want.Cluster(want.shard(k.shard))
	if err != nil {
		return err
	}
	resizing, err := k.resize(ctx, want, cluster)
	built := want.Record.Shard(k.shard)
	if err != nil || resizing.Acts() || built.Shrinking() && time.Since(built.ShrinkingSince).Abs() < leaveAfter {
		return err
	}
	rolling, err := rollout.Advance(ctx, cluster, view{k, want})
	switch {
	case err != nil:
		// etcd turns down changes of membership for some seconds after a member has connected.
		k.explain(err.Error())
	case rolling.NeedsPerson:
		return refused{errors.New(rolling.Reason)}
	case rolling.Action != rollout.Done:
		k.explain(rolling.String())
	case resizing.Action == resize.Refuse:
		return refused{errors.New(resizing.Reason)}
	default:
		k.explain(resizing.Reason)
	}
	return nil
}

// resize moves the record a step towards the spec, and deletes the volumes that are left behind.
func (k *shardManager) resize(ctx context.Context, want *desired, cluster etcdcluster.Cluster) (resize.Step, error) {
	next := func() (resize.Step, error) {
		first := view{k, want}.processes()[0]
		state := cluster.Observe(ctx)
		if state.Available() {
			if err := want.Identity(want.shard(k.shard)).Check(state.Identity()); err != nil {
				return resize.Step{Action: resize.Wait, Reason: err.Error()}, nil //nolint:nilerr // the apiserver's start reports it
			}
		}
		observed := resize.Observation{State: state, FirstMustMove: want.firstMustMove(k.shard), FirstMustRestart: first.Due() || first.InTransit}
		return resize.Next(*want.Record.Shard(k.shard), want.Desired(k.shard), observed), k.tidy(want, state)
	}
	if step, err := next(); err != nil || !step.Acts() {
		return step, err
	}
	// A member that joins or is promoted meanwhile would make the look untrue.
	k.seating.Lock()
	defer k.seating.Unlock()
	step, err := next()
	if err != nil || !step.Acts() {
		return step, err
	}
	return step, k.s.amend(ctx, func(p *layout.Plane) error {
		built := p.Record.Shard(k.shard)
		if built == nil || p.Record.Stage() != want.Record.Stage() || p.Generation != want.Generation || built.ShapeKey() != want.Record.Shard(k.shard).ShapeKey() {
			return nil // the next look is at the new spec
		}
		k.s.log.Info("reshaping", "shard", k.shard, "step", step.String())
		if step.Take(built, p.Desired(k.shard), time.Now()); step.Action == resize.AddMember {
			return p.AssignMemberPorts(k.units[built.Replicas-1].name)
		}
		return nil
	})
}

// endUnits ends the processes of members that have left, and reports whether any still runs.
func (k *shardManager) endUnits(want *desired) (running bool) {
	k.s.update(func() {
		for _, u := range k.units[want.shard(k.shard).Replicas:] {
			if u.forget(); u.run != nil {
				running, u.run.stopping = true, true
				u.run.stop()
			}
		}
	})
	return running
}

// tidy deletes the unused volumes, but only while every member that remains has the data.
func (k *shardManager) tidy(want *desired, state etcdcluster.State) error {
	unused := want.Dir.UnusedVolumes(want.shard(k.shard))
	if len(unused) == 0 || !state.AllHealthy() {
		return nil
	}
	k.s.log.Info("deleting volumes that no member uses", "shard", k.shard, "volumes", unused)
	if err := layout.Discard(unused...); err != nil {
		return refused{fmt.Errorf("a volume that no member uses cannot be deleted: %w; delete it yourself", err)}
	}
	return nil
}

// firstMustMove reports whether the member that a shrink would leave is not yet on its volume.
func (d *desired) firstMustMove(name string) bool {
	s := d.shard(name)
	return d.Dir.Misplaced(s, s.MemberNames()[0])
}

// target is the number of members that a shard needs now.
func (d *desired) target(name string) int32 {
	return resize.Target(*d.Record.Shard(name), d.Desired(name), d.firstMustMove(name))
}

// change names what is left to do about a shard's members, volumes and quota, or is empty.
func (d *desired) change(name string) string {
	s, desiredShard, target := d.shard(name), d.Desired(name), d.target(name)
	var moving bool
	for i, member := range s.MemberNames() {
		moving = moving || d.Dir.Misplaced(s, member) && !s.Holds(i)
	}
	switch {
	case d.Record.Shard(name).Shrinking() || s.Replicas > target:
		return "Shrinking shard " + name + " to one member"
	case s.Replicas < target && target > desiredShard.Replicas:
		return "Giving shard " + name + " two more members while it moves"
	case s.Replicas < target:
		return "Growing shard " + name + " to three members"
	case moving || s.Storage.Type != desiredShard.Storage.Type && s.Replicas > 1:
		return fmt.Sprintf("Moving shard %s to storage of type %s", name, desiredShard.Storage.Type)
	case s.QuotaBytes > desiredShard.QuotaBytes:
		return "Lowering the quota of shard " + name
	case len(d.Dir.UnusedVolumes(s)) > 0:
		return "Deleting the unused volumes of shard " + name
	}
	return ""
}
