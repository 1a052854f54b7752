package podruntime

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podruntime/spread"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/support/stateful"
)

const (
	sidecarTimeout = 2 * time.Second
	// A crash counts if it comes this soon after the start.
	crashWithin = time.Minute
	// The exit codes after SIGKILL, and after the SIGTERM of a drain, say nothing of a member's data.
	killed, terminated = 137, 143
)

// Members describes a StatefulSet, its pods and their claims.
func (r Runtime) Members(ctx context.Context, rec *record.Record, s shard.Shard, from reconcile.Source) (observed.Members, error) {
	w, err := ReadWorkload(ctx, r.reader(from), r.namespace, s)
	if err != nil {
		return observed.Members{}, err
	}
	return w.members(rec, s), nil
}

// Inspect also asks the sidecars about their disks, and finds the members whose node or volume is gone.
func (r Runtime) Inspect(ctx context.Context, rec *record.Record, s shard.Shard, from reconcile.Source) (observed.Members, error) {
	w, err := ReadWorkload(ctx, r.reader(from), r.namespace, s)
	if err != nil {
		return observed.Members{}, err
	}
	members := w.members(rec, s)
	if members.Current && observed.Missing(members.List) {
		members.Refusal = stateful.Refusal(ctx, r.Live, w.Set, w.Pods...)
	}
	addresses := plane.PodMembers(s, r.namespace)
	var asked errgroup.Group
	for i, pod := range w.Pods {
		if pod != nil {
			asked.Go(func() error { return r.inspect(ctx, &members.List[i], addresses[i], pod, w.Claims[i]) })
		}
	}
	return members, asked.Wait()
}

func (r Runtime) inspect(ctx context.Context, m *observed.Member, address etcdcluster.Member, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) error {
	if m.Ephemeral {
		claim = nil // it is left from before
	}
	lost, err := r.stranded(ctx, pod, claim, time.Now())
	m.Stranded, m.StrandedSince, m.Adrift = lost.why, lost.since, lost.node
	if lost.cordoned != "" {
		m.Trouble = fmt.Sprintf("cannot be scheduled, because its volume is on node %s, which is cordoned; run `kubectl uncordon %[1]s`", lost.cordoned)
	} else if spread.Unschedulable(pod) && m.Stranded == "" {
		m.Trouble += "; uncordon or add a node that can take it"
	}
	if err != nil || m.Stranded != "" || pod.Status.PodIP == "" {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sidecarTimeout)
	defer cancel()
	if disk, silent := podnet.Disk(ctx, r.Dial.Members(r.namespace), address, m.Instance); silent == nil {
		m.Disk = &disk
		if disk.Ticket != "" { // after a reboot the pod's status may still be that of its former containers
			m.Started, m.Crashing = false, false
		}
	}
	return nil
}

// Calm asks the sidecars, which costs no TLS handshake.
func (r Runtime) Calm(ctx context.Context, s shard.Shard, pods []string) bool {
	ctx, cancel := context.WithTimeout(ctx, sidecarTimeout)
	defer cancel()
	members, dial := plane.PodMembers(s, r.namespace), r.Dial.Members(r.namespace)
	for i, uid := range pods {
		if !podnet.Calm(ctx, dial, members[i], uid) {
			return false
		}
	}
	return true
}

func (w Workload) members(rec *record.Record, s shard.Shard) observed.Members {
	members := observed.Members{
		Version:        w.version(),
		Current:        w.revision() != "",
		Probed:         true,
		Leftovers:      slices.ContainsFunc(w.Claims[len(w.Pods):], func(c *corev1.PersistentVolumeClaim) bool { return c != nil }),
		SmallestVolume: w.smallestVolume(),
		Status:         w.status(),
	}
	if w.Set != nil {
		template := &w.Set.Spec.Template
		members.Template, members.Stamp, members.Quota = pod.HashOf(template), pod.StampOf(template), etcd.Quota(template)
	}
	if class := w.missingClass(); class != "" {
		members.NoNewVolumes = fmt.Sprintf("StorageClass %s does not exist, so no member gives up its volume; create it, or correct the spec", class)
	}
	for _, claim := range w.unusedClaims(s) {
		members.Unused = append(members.Unused, volumeOf(claim))
	}
	lastGood := rec.Workload(s.Names().Workload).LastGoodHash
	for i := range w.Pods {
		members.List = append(members.List, w.member(s, i, lastGood))
	}
	return members
}

func (w Workload) member(s shard.Shard, ordinal int, lastGood string) observed.Member {
	pod, claim := w.Pods[ordinal], w.Claims[ordinal]
	m := observed.Member{
		Name:        s.MemberNames()[ordinal],
		Trouble:     "has no pod",
		Pinned:      ordinal > 0 && w.firstBlocksOthers(),
		Doomed:      w.doomed(ordinal),
		MustReplace: w.mustReplace(ordinal),
		Expanding:   w.fit(ordinal) != stateful.Fits && w.fit(ordinal) != stateful.Replace,
	}
	if pod != nil {
		c := etcd.Container(pod)
		m.Process = processOf(pod, lastGood)
		m.Created, m.UnreadySince = pod.CreationTimestamp.Time, unreadySince(pod)
		m.Node, m.Trouble = pod.Spec.NodeName, stateful.Trouble(pod)
		m.Ready, m.Running = podnet.Ready(pod), c.State.Running != nil
		m.Updated = w.updated(pod)
		m.Outdated = w.outdated(pod) || w.awaitsFileSystem(ordinal)
		m.HasCrashed = c.State.Terminated != nil || c.LastTerminationState.Terminated != nil
		m.Ephemeral = etcd.InMemory(&pod.Spec)
		m.Misplaced = m.Ephemeral != s.InMemory()
	}
	m.Volatile = m.Ephemeral || s.InMemory() // a pod that is still on its claim comes back in memory
	if claim != nil {
		m.Volume, m.Unbound = volumeOf(claim), claim.Spec.VolumeName == ""
		m.Claimed = s.InMemory() && !m.Unbound
	}
	return m
}

func volumeOf(claim *corev1.PersistentVolumeClaim) observed.Volume {
	return observed.Volume{Name: claim.Name, ID: string(claim.UID)}
}

// processOf tells what a pod's own status does. lastGood identifies the template that has worked.
func processOf(member *corev1.Pod, lastGood string) heal.Process {
	c := etcd.Container(member)
	p := heal.Process{
		Instance: string(member.UID), Since: member.CreationTimestamp.Time,
		Started: etcd.Prepared(member), Stopping: !present(member), Serving: podnet.Ready(member),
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
