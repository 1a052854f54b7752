package tend

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/rollout"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/support/stateful"
)

const (
	// holdLimit is how long a rollout keeps the Lease while it gets nowhere.
	holdLimit = time.Minute
	// drainTime lets the client Service stop sending connections to the members that leave.
	drainTime = 5 * time.Second
)

// Delay says why a rollout is not moving.
type Delay struct {
	Reason string
	// NeedsPerson is true when waiting will not help.
	NeedsPerson bool
}

// Backlog names the members that are not as the spec wants them.
type Backlog struct {
	// Due are the operator's to restart or replace, and Held those that the update strategy keeps from it.
	Due, Held []string
	// Tidying is true while claims that no member uses are yet to be deleted.
	Tidying bool
	// Expanding is true while a volume grows in place.
	Expanding bool
	// StorageHeld is true when the update strategy keeps a single member from another type of storage.
	StorageHeld bool
}

// Backlog returns what is left to do on w.
func (s Shard) Backlog(w Workload) Backlog {
	b := Backlog{Tidying: len(s.unusedClaims(w)) > 0}
	b.StorageHeld = s.Desired != nil && s.Desired.Storage.Type != s.Shard.Storage.Type && s.Shard.Holds(0)
	for i, p := range s.processes(w) {
		b.Expanding = b.Expanding || w.fit(i) != stateful.Fits && w.fit(i) != stateful.Replace
		switch {
		case p.Leaving:
		case p.Due():
			b.Due = append(b.Due, p.Name)
		case p.Outdated || p.Replace:
			b.Held = append(b.Held, p.Name)
		}
	}
	return b
}

// errReshaped ends a round whose picture of the shard is out of date. The pass that sees the
// change starts the next.
var errReshaped = errors.New("the shard's spec or record has changed")

// Restart is the job that restarts, replaces and removes members, and deletes the claims that they leave.
func (s Shard) Restart(ctx context.Context, _ Delay) (Delay, time.Duration) {
	if w, err := ReadWorkload(ctx, s.Client, s.Namespace, s.Shard); err == nil && !s.Built.Shrinking() {
		switch b := s.Backlog(w); {
		case len(b.Due) > 0 || b.Tidying:
		case b.Expanding:
			return Delay{}, whileSettled // a file system may turn out to need a restart
		default:
			return Delay{}, 0
		}
	}
	if left := drainTime - time.Since(s.Built.ShrinkingSince); s.Built.Shrinking() && left > 0 {
		return Delay{}, min(left, drainTime)
	}
	runtime, err := s.look(ctx)
	if err == nil {
		// A rollout that can only wait takes no Lease, and so writes nothing.
		switch step := rollout.Next(s.cluster().Observe(ctx), s.processes(runtime.w)); step.Action {
		case rollout.Wait:
			return Delay{Reason: step.Reason, NeedsPerson: step.NeedsPerson}, whileFailing
		case rollout.Done:
			err = s.releaseClaims(ctx, runtime.w)
		default:
			err = s.lock("restart").Hold(ctx, s.roll)
		}
	}
	if err != nil && !errors.Is(err, errReshaped) {
		return Delay{Reason: err.Error()}, whileFailing
	}
	return Delay{}, whileChanging
}

// look reads live, because the cache may still show a pod that was evicted a moment ago.
func (s Shard) look(ctx context.Context) (pods, error) {
	w, err := ReadWorkload(ctx, s.Live, s.Namespace, s.Shard)
	if err != nil {
		return pods{}, err
	}
	// The record is read last because it is written first: it is then no older than the objects.
	rec, err := kubestore.Store{Namespace: s.Namespace, Live: s.Live}.LoadRecord(ctx)
	if err != nil {
		return pods{}, err
	}
	if rec == nil || rec.Move.Undecided() && !s.Urgent || rec.Shard(s.Built.Name) == nil || rec.Shard(s.Built.Name).ShapeKey() != s.Built.ShapeKey() {
		return pods{}, errReshaped
	}
	return pods{s, w}, nil
}

func (s Shard) roll(ctx context.Context) error {
	for progress := time.Now(); ; {
		step, err := s.advance(ctx)
		switch {
		case errors.Is(err, errReshaped):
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
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
	}
}

func (s Shard) advance(ctx context.Context) (rollout.Step, error) {
	// The update strategy may have changed since this round began.
	hcp, err := find[v1alpha1.HostedControlPlane](ctx, s.Client, s.Namespace, s.Plane)
	if err != nil {
		return rollout.Step{}, err
	}
	if hcp == nil || hcp.Generation != s.Generation {
		return rollout.Step{}, errReshaped
	}
	runtime, err := s.look(ctx)
	if err != nil {
		return rollout.Step{}, err
	}
	step, err := rollout.Advance(ctx, s.cluster(), runtime)
	switch {
	case err != nil:
	case step.Action == rollout.MoveLeader:
		s.tell(corev1.EventTypeNormal, "LeaderMoved", "moved leadership from %s to %s", step.Process.Name, step.Successor)
	case step.Action == rollout.Remove:
		s.tell(corev1.EventTypeNormal, "MemberRemoved", "removed %s from the cluster", step.Process.Name)
	}
	return step, err
}
