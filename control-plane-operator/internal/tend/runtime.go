package tend

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/etcd/rollout"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// processes describes the members as package rollout needs them.
func (s Shard) processes(w Workload) []rollout.Process {
	processes := make([]rollout.Process, len(w.Pods))
	for i, name := range s.Shard.MemberNames() {
		p := rollout.Process{InTransit: true}
		if present(w.Pods[i]) {
			p = s.process(w, i)
		}
		p.Name, p.Leaving = name, !s.Built.HasMember(i)
		if i > 0 && w.firstBlocksOthers() {
			p.Held, p.Idle = true, false
		}
		processes[i] = p
	}
	return processes
}

func (s Shard) process(w Workload, ordinal int) rollout.Process {
	pod, claim := w.Pods[ordinal], w.Claims[ordinal]
	c := etcd.Container(pod)
	// On a volume that goes with the pod, the data of an etcd that has run and crashed may be the last copy.
	hasRun := c.State.Terminated != nil || c.LastTerminationState.Terminated != nil
	atStake := w.doomed(ordinal) || hasRun && etcd.InMemory(&pod.Spec)
	p := rollout.Process{
		Instance: string(pod.UID),
		Outdated: w.outdated(pod) || w.awaitsFileSystem(ordinal),
		Replace:  w.revision() != "" && w.mustReplace(ordinal),
		Held:     c.State.Running != nil && s.Shard.Holds(ordinal) || ready(pod) && s.growing(w),
		Unready:  !ready(pod),
		Full:     s.Full[ordinal],
		Idle:     c.State.Running == nil && !atStake,
		CutOff:   pod.CreationTimestamp.Time.Before(s.CutOff) && !w.doomed(ordinal) && !etcd.InMemory(&pod.Spec),
		Blank:    s.Built.Phase == record.Founding || claim != nil && claim.Spec.VolumeName == "",
	}
	if w.Set != nil && etcd.Quota(&w.Set.Spec.Template.Spec) < etcd.Quota(&pod.Spec) {
		p.NextQuota = etcd.Quota(&w.Set.Spec.Template.Spec)
	}
	if class := w.missingClass(); p.Replace && !p.Blank && class != "" {
		p.Blocked = fmt.Sprintf("StorageClass %s does not exist, so no member gives up its volume; create it, or correct the spec", class)
	}
	return p
}

// firstMustMove reports whether the first member is not yet on the kind of volume that it is to have.
func (s Shard) firstMustMove(w Workload) bool {
	pod := w.Pods[0]
	return pod != nil && etcd.InMemory(&pod.Spec) != s.Shard.InMemory() || w.doomed(0) || w.mustReplace(0) && !s.Shard.Holds(0)
}

// growing reports whether a single member is to get the company in which a restart costs nothing.
func (s Shard) growing(w Workload) bool {
	return s.Desired != nil && s.Built.Replicas == 1 && resize.Target(s.Built, *s.Desired, s.firstMustMove(w)) > 1
}

// pods is the rollout.Runtime of a StatefulSet, as it was at one look.
type pods struct {
	Shard
	w Workload
}

func (r pods) Processes(context.Context) ([]rollout.Process, error) {
	return r.processes(r.w), nil
}

func (r pods) Restart(ctx context.Context, p rollout.Process) error {
	ordinal := slices.Index(r.Shard.Shard.MemberNames(), p.Name)
	pod := r.w.Pods[ordinal]
	if p.CutOff && p.Outdated && !p.Replace {
		// The budget would keep the last two for a quorum that the first cannot rejoin.
		if err := r.Client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}); err != nil {
			return fmt.Errorf("delete %s: %w", pod.Name, err)
		}
		r.tell(corev1.EventTypeWarning, "RestartingMember", "restarting %s at once, because it refuses the certificates that replace a lost authority's", p.Name)
		return nil
	}
	if !p.Replace {
		if err := r.evict(ctx, pod, nil); err != nil {
			return err
		}
		r.tell(corev1.EventTypeNormal, "RestartingMember", "restarting %s with a new pod template", p.Name)
		return nil
	}
	// A deleted claim cannot be had back, so the budget is asked first. The claim lasts as long as the pod.
	if err := r.evict(ctx, pod, []string{metav1.DryRunAll}); err != nil {
		return err
	}
	if err := r.deleteClaim(ctx, r.w.Claims[ordinal]); err != nil {
		return err
	}
	if err := r.evict(ctx, pod, nil); err != nil {
		return err
	}
	r.tell(corev1.EventTypeNormal, "ReplacingMember", "replacing %s, which gets a new volume and copies the data from the others", p.Name)
	return nil
}

func (r pods) evict(ctx context.Context, pod *corev1.Pod, dryRun []string) error {
	err := r.Client.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}, DryRun: dryRun},
	}, &client.SubResourceCreateOptions{CreateOptions: client.CreateOptions{DryRun: dryRun}})
	switch {
	case apierrors.IsTooManyRequests(err):
		return fmt.Errorf("a disruption budget does not let %s go", pod.Name)
	case err != nil:
		return fmt.Errorf("evict %s: %w", pod.Name, err)
	}
	return nil
}
