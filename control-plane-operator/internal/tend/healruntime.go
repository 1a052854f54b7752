package tend

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const (
	sidecarTimeout = 2 * time.Second
	// A crash counts if it comes this soon after the start.
	crashWithin = time.Minute
	// The exit codes after SIGKILL, and after the SIGTERM of a drain, say nothing of a member's data.
	killed, terminated = 137, 143
)

// healRuntime is the heal.Runtime of a StatefulSet, as it was at one look.
type healRuntime struct {
	s     Shard
	w     Workload
	store kubestore.Store
	rec   *kubestore.Record
}

func (r healRuntime) Processes(ctx context.Context) ([]heal.Process, error) {
	cluster, lastGood := r.s.cluster(), r.s.Record.Workload(r.s.Shard.Names().Workload).LastGoodHash
	processes := make([]heal.Process, len(r.w.Pods))
	var asked errgroup.Group
	for i, member := range r.w.Pods {
		p := &processes[i]
		claim := r.w.Claims[i]
		if member != nil {
			*p = processOf(member, lastGood)
		}
		// A pod that is still on its claim comes back in memory.
		p.Volatile, p.Claimed = p.Volatile || r.s.Shard.InMemory(), r.s.Shard.InMemory() && claim != nil && claim.Spec.VolumeName != ""
		if member == nil {
			continue
		}
		if etcd.InMemory(&member.Spec) {
			claim = nil
		}
		asked.Go(func() error {
			lost, err := r.s.stranded(ctx, member, claim, time.Now())
			if p.Stranded, p.StrandedSince, p.Adrift = lost.why, lost.since, lost.node; err != nil || p.Stranded != "" || member.Status.PodIP == "" {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, sidecarTimeout)
			defer cancel()
			if disk, silent := podnet.Disk(ctx, cluster.Dial, cluster.Members[i], p.Instance); silent == nil {
				// After a reboot the pod's status may still be that of its former containers.
				p.Disk, p.Started, p.Crashing = &disk, p.Started && disk.Ticket == "", p.Crashing && disk.Ticket == ""
			}
			return nil
		})
	}
	return processes, asked.Wait()
}

// processOf tells what a pod's own status does. lastGood identifies the template that has worked.
func processOf(member *corev1.Pod, lastGood string) heal.Process {
	c := etcd.Container(member)
	p := heal.Process{
		Instance: string(member.UID), Since: member.CreationTimestamp.Time,
		Started: etcd.Prepared(member), Stopping: !present(member), Serving: ready(member), Volatile: etcd.InMemory(&member.Spec),
	}
	end := c.State.Terminated
	switch {
	case c.State.Running != nil:
		p.Since = c.State.Running.StartedAt.Time
		return p
	case end == nil:
		end = c.LastTerminationState.Terminated
	}
	crashed := end != nil && end.ExitCode != killed && end.ExitCode != terminated && end.FinishedAt.Sub(end.StartedAt.Time) < crashWithin
	p.Crashing = crashed && c.RestartCount > 0 && pod.HashOf(&corev1.PodTemplateSpec{ObjectMeta: member.ObjectMeta}) == lastGood
	return p
}

// End deletes the pod. An eviction would be refused, as the member is already counted as away.
func (r healRuntime) End(ctx context.Context, how heal.Action, m heal.Member) error {
	ordinal := slices.Index(r.s.Shard.MemberNames(), m.Name)
	member, claim := r.w.Pods[ordinal], r.w.Claims[ordinal]
	if member == nil {
		return heal.ErrStale
	}
	if how == heal.Discard && claim != nil && !etcd.InMemory(&member.Spec) {
		if err := r.s.deleteClaim(ctx, claim); err != nil {
			return err
		}
	}
	// Only with a grace period does the pod stay until kubelet has seen it end.
	grace := client.GracePeriodSeconds(0)
	if how == heal.Restart {
		grace = 1
	}
	switch err := r.s.Client.Delete(ctx, member, grace, client.Preconditions{UID: &member.UID}); {
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return heal.ErrStale
	case err != nil:
		return fmt.Errorf("delete %s: %w", member.Name, err)
	}
	return nil
}

func (r healRuntime) Update(ctx context.Context, next record.Shard) error {
	hadTurn := r.s.Built.Replacing.Stranded
	if next.Replacing.Stranded && !hadTurn {
		if entered, err := r.s.Replacements.Enter(ctx, r.s.key(), time.Now()); err != nil || !entered {
			return cmp.Or(err, heal.ErrStale)
		}
	}
	*r.rec.Shard(next.Name) = next
	err := r.store.SaveRecord(ctx, r.rec)
	if err == nil && !next.Replacing.Stranded || err != nil && !hadTurn {
		r.s.Replacements.Leave(r.s.key())
	}
	if apierrors.IsConflict(err) {
		return heal.ErrStale
	}
	return err
}
