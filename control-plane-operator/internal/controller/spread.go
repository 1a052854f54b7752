package controller

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/spread"
	"github.com/shardplane/shardplane/control-plane-operator/internal/tend"
	"github.com/shardplane/shardplane/support/shard"
)

// chooseZoning demands zones of a new shard if every node has one. It never does so later, when a volume
// may be on a node that has none.
func (p *pass) chooseZoning(ctx context.Context) error {
	for _, s := range p.plane.Running() {
		w := p.record.Workload(s.Names().Workload)
		switch {
		case w.TemplateHash == "":
			with, without, err := p.zones(ctx, corev1.PodSpec{NodeSelector: s.NodeSelector, Tolerations: s.Tolerations})
			if err != nil {
				return err
			}
			w.Zoned = with > 0 && without == 0
		case w.Zoned:
			lost, err := p.lostItsZones(ctx, s)
			if err != nil {
				return err
			}
			if lost {
				// As a change of the plane's own, the new template does not wait for a wave.
				w.Zoned, p.record.BuiltFrom = false, ""
			}
		}
		p.record.SetWorkload(w)
	}
	return nil
}

// lostItsZones reports whether a member waits, and only nodes without a zone could take it. No waiver helps there.
func (p *pass) lostItsZones(ctx context.Context, s shard.Shard) (bool, error) {
	w, err := tend.ReadWorkload(ctx, p.env.Client, p.hcp.Namespace, s)
	waits := func(pod *corev1.Pod) bool { return pod != nil && spread.Unschedulable(pod) }
	if err != nil || w.Set == nil || !slices.ContainsFunc(w.Pods, waits) {
		return false, err
	}
	with, without, err := p.zones(ctx, w.Set.Spec.Template.Spec)
	return with == 0 && without > 0, err
}

func (p *pass) zones(ctx context.Context, pod corev1.PodSpec) (with, without int, _ error) {
	nodes, err := cachedNodes(ctx, p.env.Client)
	with, without = spread.Zones(pod, nodes)
	return with, without, err
}

// keepSchedulable also runs for a plane that is paused or refused, since a member must always be able to come back.
func (p *pass) keepSchedulable(ctx context.Context) error {
	for _, s := range p.record.Generations() {
		if s.Replicas < 2 {
			continue
		}
		if err := p.waiveSpread(ctx, s.Built()); err != nil {
			return fmt.Errorf("place the members of shard %s: %w", s.Name, err)
		}
	}
	return nil
}

func (p *pass) waiveSpread(ctx context.Context, s shard.Shard) error {
	members, err := p.members(ctx, s)
	if err != nil {
		return err
	}
	var nodes []corev1.Node
	if slices.ContainsFunc(members, func(m spread.Member) bool { return m.Volume != nil }) {
		if nodes, err = cachedNodes(ctx, p.env.Client); err != nil {
			return err
		}
	}
	waiver := spread.Decide(members, nodes, p.now)
	if waiver.Again > 0 {
		p.again(waiver.Again)
	}
	for _, m := range members {
		if spread.Share(m.Pod.Labels[spread.Label]) == waiver.Share {
			continue
		}
		patch := client.MergeFrom(m.Pod.DeepCopy())
		if m.Pod.Labels[spread.Label] = string(waiver.Share); waiver.Share == spread.Nothing {
			delete(m.Pod.Labels, spread.Label)
		}
		if err := p.env.Client.Patch(ctx, m.Pod, patch); client.IgnoreNotFound(err) != nil {
			return err
		}
		if m.Pod.Name == waiver.GaveUpOn {
			p.event(corev1.EventTypeWarning, "SpreadWaived",
				fmt.Sprintf("shard %s: no node has taken %s, so it may now share a %s with another member", s.Name, m.Pod.Name, waiver.Share))
		}
	}
	return nil
}

func (p *pass) members(ctx context.Context, s shard.Shard) (members []spread.Member, _ error) {
	w, err := tend.ReadWorkload(ctx, p.env.Client, p.hcp.Namespace, s)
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
			if err := p.env.Live.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, m.Volume); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
		}
		members = append(members, m)
	}
	return members, nil
}

// cachedNodes are the cache's own, and must not be changed.
func cachedNodes(ctx context.Context, cache client.Reader) ([]corev1.Node, error) {
	var list corev1.NodeList
	err := cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return list.Items, err
}
