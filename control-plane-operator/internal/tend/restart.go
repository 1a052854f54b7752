package tend

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/internal/rollout"
)

// holdLimit is how long a rollout keeps the Lease while it gets nowhere.
const holdLimit = time.Minute

// Restart is the job that restarts outdated members. Its result says why it has stalled, if it has.
func (s Shard) Restart(ctx context.Context, _ string) (stalled string, again time.Duration) {
	if w, err := ReadWorkload(ctx, s.Client, s.Namespace, s.Shard); err == nil && !w.Outdated() {
		return "", 0
	}
	// A rollout that can only wait takes no Lease, and so writes nothing.
	runtime := pods{s}
	processes, err := runtime.Processes(ctx)
	if err == nil {
		if step := rollout.Next(s.cluster().Observe(ctx), processes); step.Action == rollout.Wait {
			return step.Reason, whileFailing
		}
		err = s.lock("restart").Hold(ctx, s.roll)
	}
	if err != nil {
		return err.Error(), whileFailing
	}
	return "", 0
}

func (s Shard) roll(ctx context.Context) error {
	for progress := time.Now(); ; {
		step, err := rollout.Advance(ctx, s.cluster(), pods{s})
		switch {
		case err == nil && step.Action == rollout.Done:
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

// pods is the rollout.Runtime of a StatefulSet.
type pods struct{ Shard }

// Processes reads live, because the cache may still show a pod that was evicted a moment ago.
func (r pods) Processes(ctx context.Context) ([]rollout.Process, error) {
	w, err := ReadWorkload(ctx, r.Live, r.Namespace, r.Shard.Shard)
	if err != nil {
		return nil, err
	}
	var processes []rollout.Process
	for i, name := range r.Shard.Shard.MemberNames() {
		p := rollout.Process{Name: name, InTransit: true}
		if pod := w.Pods[i]; present(pod) {
			c := etcd.Container(pod)
			// In memory, the data of an etcd that has run and crashed may be the last copy.
			losesNothing := !r.Shard.Shard.InMemory() || (c.State.Terminated == nil && c.LastTerminationState.Terminated == nil)
			p = rollout.Process{Name: name, Instance: string(pod.UID), Outdated: w.outdated(pod), Unready: !ready(pod), Idle: c.State.Running == nil && losesNothing}
		}
		processes = append(processes, p)
	}
	return processes, nil
}

func (r pods) Restart(ctx context.Context, p rollout.Process) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: p.Name}}
	err := r.Client.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(types.UID(p.Instance))}},
	})
	switch {
	case apierrors.IsTooManyRequests(err):
		return fmt.Errorf("a disruption budget does not let %s go", p.Name)
	case err != nil:
		return fmt.Errorf("evict %s: %w", p.Name, err)
	}
	r.Event(corev1.EventTypeNormal, "RestartingMember", fmt.Sprintf("shard %s: restarting %s with a new pod template", r.Shard.Shard.Name, p.Name))
	return nil
}
