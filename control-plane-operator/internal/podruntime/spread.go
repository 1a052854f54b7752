package podruntime

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podruntime/spread"
	"github.com/shardplane/shardplane/support/shard"
)

// chooseZoning demands zones of a new shard if every node has one. It never does so later, when a volume
// may be on a node that has none.
func (a *Applier) chooseZoning(ctx context.Context) error {
	for _, s := range a.plane.Running() {
		w := a.record.Workload(s.Names().Workload)
		switch {
		case w.TemplateHash == "":
			with, without, err := a.zones(ctx, corev1.PodSpec{NodeSelector: s.NodeSelector, Tolerations: s.Tolerations})
			if err != nil {
				return err
			}
			w.Zoned = with > 0 && without == 0
		case w.Zoned:
			lost, err := a.lostItsZones(ctx, s)
			if err != nil {
				return err
			}
			if lost {
				// As a change of the plane's own, the new template does not wait for a wave.
				w.Zoned, a.record.BuiltFrom = false, ""
			}
		}
		a.record.SetWorkload(w)
	}
	return nil
}

// lostItsZones reports whether a member waits, and only nodes without a zone could take it. No waiver helps there.
func (a *Applier) lostItsZones(ctx context.Context, s shard.Shard) (bool, error) {
	w, err := a.workload(ctx, s)
	waits := func(pod *corev1.Pod) bool { return pod != nil && spread.Unschedulable(pod) }
	if err != nil || w.Set == nil || !slices.ContainsFunc(w.Pods, waits) {
		return false, err
	}
	with, without, err := a.zones(ctx, w.Set.Spec.Template.Spec)
	return with == 0 && without > 0, err
}

func (a *Applier) zones(ctx context.Context, pod corev1.PodSpec) (with, without int, _ error) {
	nodes, err := CachedNodes(ctx, a.runtime.Client)
	with, without = spread.Zones(pod, nodes)
	return with, without, err
}

// keepSchedulable lets members share a zone or a node where they would otherwise not run.
func (a *Applier) keepSchedulable(ctx context.Context) error {
	for _, s := range a.record.Generations() {
		if s.Replicas < 2 {
			continue
		}
		if err := a.waiveSpread(ctx, s.Built()); err != nil {
			return fmt.Errorf("place the members of shard %s: %w", s.Name, err)
		}
	}
	return nil
}

func (a *Applier) waiveSpread(ctx context.Context, s shard.Shard) error {
	members, err := a.members(ctx, s)
	if err != nil {
		return err
	}
	var nodes []corev1.Node
	if slices.ContainsFunc(members, func(m spread.Member) bool { return m.Volume != nil }) {
		if nodes, err = CachedNodes(ctx, a.runtime.Client); err != nil {
			return err
		}
	}
	waiver := spread.Decide(members, nodes, a.pass.Now)
	if waiver.Again > 0 {
		a.pass.Again(waiver.Again)
	}
	for _, m := range members {
		if spread.Share(m.Pod.Labels[spread.Label]) == waiver.Share {
			continue
		}
		patch := client.MergeFrom(m.Pod.DeepCopy())
		if m.Pod.Labels[spread.Label] = string(waiver.Share); waiver.Share == spread.Nothing {
			delete(m.Pod.Labels, spread.Label)
		}
		if err := a.runtime.Client.Patch(ctx, m.Pod, patch); client.IgnoreNotFound(err) != nil {
			return err
		}
		if m.Pod.Name == waiver.GaveUpOn {
			a.runtime.Event(corev1.EventTypeWarning, "SpreadWaived",
				fmt.Sprintf("shard %s: no node has taken %s, so it may now share a %s with another member", s.Name, m.Pod.Name, waiver.Share))
		}
	}
	return nil
}

func (a *Applier) members(ctx context.Context, s shard.Shard) (members []spread.Member, _ error) {
	w, err := a.workload(ctx, s)
	if err != nil {
		return nil, err
	}
	for i, pod := range w.Pods {
		if pod == nil || pod.DeletionTimestamp != nil {
			continue
		}
		claim := w.Claims[i]
		if etcd.InMemory(&pod.Spec) {
			claim = nil // it is left from before
		}
		m := spread.Member{Pod: pod, NeedsVolume: claim != nil && claim.Spec.VolumeName == ""}
		if claim != nil && !m.NeedsVolume && spread.Unschedulable(pod) {
			m.Volume = &corev1.PersistentVolume{}
			if err := a.runtime.Live.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, m.Volume); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
		}
		members = append(members, m)
	}
	return members, nil
}

// CachedNodes are the cache's own, and must not be changed.
func CachedNodes(ctx context.Context, cache client.Reader) ([]corev1.Node, error) {
	var list corev1.NodeList
	err := cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return list.Items, err
}
