package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/rollout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/shard"
)

// holdLimit is how long a rollout keeps the shard's lock while it gets nowhere.
const holdLimit = time.Minute

type restartTrigger struct {
	subject            observed.Subject
	members            string
	stage              record.Stage
	urgent, allHealthy bool
	full               [shard.MaxReplicas]bool
}

// restartResult has the spec that it is for, because a later one gets an attempt of its own.
type restartResult struct {
	observed.Delay
	specGeneration int64
}

// keepRestarting runs a shard's rollout once the record has taken all that it can of the spec. A restart before
// that might have to be repeated, or cost a single member's outage that a moment's wait would save.
func (p *Pass) keepRestarting(key jobs.Key, task shardTask, members observed.Members, report observed.Shard) observed.Delay {
	task.urgent = p.Record.Move.Undecided() && !p.waitsForMove(report)
	if p.fresh(report, task.built) && report.Resize != unapplied && !report.Resize.Acts() {
		trigger := restartTrigger{task.subject, members.Version, p.Record.Stage(), task.urgent, report.AllHealthy, task.full}
		p.restarts.Keep(key, trigger, func(ctx context.Context, _ restartResult) (restartResult, time.Duration) {
			why, again := task.restart(ctx)
			return restartResult{why, task.subject.SpecGeneration}, again
		})
	}
	if result, ok := p.restarts.Result(key); ok && result.specGeneration == p.HCP.Generation {
		return result.Delay
	}
	return observed.Delay{}
}

// restart restarts, replaces and removes members, and deletes the volumes that they leave.
func (t shardTask) restart(ctx context.Context) (_ observed.Delay, again time.Duration) {
	if t.built.Shrinking() {
		if left := t.Pace.Drain - time.Since(t.built.ShrinkingSince); left > 0 {
			return observed.Delay{}, min(left, t.Pace.Drain)
		}
	} else if members, err := t.runtime.Members(ctx, t.record, t.shard, Cached); err == nil {
		switch b := t.backlog(members); {
		case len(b.Due) > 0 || b.Tidying:
		case b.Expanding:
			return observed.Delay{}, t.Pace.Settled // a file system may turn out to need a restart
		default:
			return observed.Delay{}, 0
		}
	}
	r, err := t.rolling(ctx)
	if err == nil {
		// A rollout that can only wait takes no lock, and so writes nothing.
		switch step := rollout.Next(r.etcd.Observe(ctx), t.processes(r.members)); step.Action {
		case rollout.Wait:
			return observed.Delay{Reason: step.Reason, NeedsPerson: step.NeedsPerson}, t.Pace.Failing
		case rollout.Done:
			err = r.releaseVolumes(ctx)
		default:
			err = t.runtime.Lock(ctx, t.shard, ToRestart, t.roll)
		}
	}
	if err != nil && !errors.Is(err, record.ErrStale) {
		return observed.Delay{Reason: err.Error()}, t.Pace.Failing
	}
	return observed.Delay{}, t.Pace.Changing
}

// roll takes steps for as long as they lead somewhere. The caller holds the lock.
func (t shardTask) roll(ctx context.Context) error {
	for progress := time.Now(); ; {
		step, err := t.rollOnce(ctx)
		switch {
		case errors.Is(err, record.ErrStale):
			return err
		case err == nil && (step.Action == rollout.Done || step.NeedsPerson):
			return nil
		case err == nil && step.Action == rollout.Wait:
			err = errors.New(step.Reason)
		case err == nil:
			progress = time.Now()
		}
		if err != nil && time.Since(progress) > holdLimit {
			return err
		}
		if !delay.Sleep(ctx, t.Pace.Step) {
			return context.Cause(ctx)
		}
	}
}

func (t shardTask) rollOnce(ctx context.Context) (rollout.Step, error) {
	r, err := t.rolling(ctx)
	if err != nil {
		return rollout.Step{}, err
	}
	step, err := rollout.Advance(ctx, r.etcd, r)
	switch {
	case err != nil:
	case step.Action == rollout.MoveLeader:
		t.tell(corev1.EventTypeNormal, "LeaderMoved", "moved leadership from %s to %s", step.Process.Name, step.Successor)
	case step.Action == rollout.Remove:
		t.tell(corev1.EventTypeNormal, "MemberRemoved", "removed %s from the cluster", step.Process.Name)
	}
	return step, err
}

// rolling is the rollout.Runtime of a shard, as it was at one observation.
type rolling struct {
	shardTask
	members observed.Members
	etcd    Etcd
}

// rolling reads live, because a cache may still show an instance that was stopped a moment ago. It returns
// record.ErrStale if the spec or the record has changed; the pass that sees that starts another round.
func (t shardTask) rolling(ctx context.Context) (r rolling, err error) {
	r.shardTask = t
	if generation, err := t.runtime.SpecGeneration(ctx); err != nil || generation != t.subject.SpecGeneration {
		return r, cmp.Or(err, record.ErrStale)
	}
	if r.members, err = t.runtime.Members(ctx, t.record, t.shard, Live); err != nil {
		return r, err
	}
	// The record is read last because it is written first: it is then no older than the instances.
	now, err := t.reread(ctx)
	if err != nil {
		return r, err
	}
	if now.record.Move.Undecided() && !t.urgent || now.built.Shape() != t.built.Shape() {
		return r, record.ErrStale
	}
	r.etcd, err = t.runtime.Etcd(ctx, t.shard)
	return r, err
}

func (r rolling) Processes(context.Context) ([]rollout.Process, error) {
	return r.processes(r.members), nil
}

func (r rolling) Restart(ctx context.Context, p rollout.Process) error {
	how, kind, reason := Evict, corev1.EventTypeNormal, "RestartingMember"
	message := "restarting " + p.Name + " with its new configuration"
	switch {
	case p.Replace:
		how, reason = Replace, "ReplacingMember"
		message = "replacing " + p.Name + ", which gets a new volume and copies the data from the others"
	case p.CutOff && p.Outdated:
		// A budget would keep the last two for a quorum that the first cannot rejoin.
		how, kind = Delete, corev1.EventTypeWarning
		message = "restarting " + p.Name + " at once, because it refuses the certificates that replace a lost CA's"
	}
	if err := r.runtime.Stop(ctx, r.shard, named(r.members, p.Name), how); err != nil {
		return err
	}
	r.tell(kind, reason, "%s", message)
	return nil
}

// releaseVolumes deletes the unused ones, but only while every member that remains has the data.
func (r rolling) releaseVolumes(ctx context.Context) error {
	if len(r.members.Unused) == 0 {
		return nil
	}
	if state := r.etcd.Observe(ctx); !state.AllHealthy() || r.checkIdentity(state) != nil {
		return fmt.Errorf("volume %s is kept until every member serves", r.members.Unused[0].Name)
	}
	for _, volume := range r.members.Unused {
		if err := r.runtime.Release(ctx, volume); err != nil {
			return err
		}
		r.tell(corev1.EventTypeNormal, "VolumeReleased", "deleted %s, which no member uses any more", volume.Name)
	}
	return nil
}
