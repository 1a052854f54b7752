// Package spread decides how far a shard's members must keep apart. It is pure.
//
// Their pod template demands different nodes and zones, and counts only the members that lack Label.
// A pod's labels can change without a restart, so with that label the demand is waived for as long as it
// takes to place a member that the cluster cannot place elsewhere.
package spread

import (
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/shardplane/shardplane/support/shard"
)

// Label has a Share as its value. It agrees with assets/etcd.
const Label = "shardplane.io/may-share"

// Share is what members may have in common.
type Share string

// Each allows more than the one before.
const (
	Nothing Share = ""
	Zone    Share = "zone"
	Node    Share = "node"
)

const (
	// patience is for a member that can move at its next restart. It ends well within a rollout's time for one.
	patience = 2 * time.Minute
	// patienceForVolume gives an autoscaler all the time that it needs, because a new volume settles the place for good.
	patienceForVolume = 10 * time.Minute
	// nextConcession is the scheduler's time to find another node in a shared zone.
	nextConcession = 30 * time.Second
)

// Member is one that has a pod.
type Member struct {
	Pod *corev1.Pod
	// NeedsVolume is true until its claim is bound.
	NeedsVolume bool
	// Volume is needed only for a member that is Unschedulable.
	Volume *corev1.PersistentVolume
}

// Waiver is what all of a shard's pods are to be labelled with.
type Waiver struct {
	Share Share
	// GaveUpOn names the member for which the wait has ended, if it is not a volume that forces the waiver.
	GaveUpOn string
	// Again is when the answer changes by the clock, or zero.
	Again time.Duration
}

// Unschedulable reports whether the scheduler has found no node for a pod.
func Unschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && scheduled(pod).Reason == corev1.PodReasonUnschedulable
}

// Decide waives no more than it takes to place every member.
func Decide(members []Member, nodes []corev1.Node, now time.Time) (w Waiver) {
	placed := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Pod.Spec.NodeName == "" })
	if len(placed) == 0 {
		return w // no member is in another's way
	}
	for _, m := range members {
		if !Unschedulable(m.Pod) {
			continue
		}
		if m.Volume != nil && m.Volume.Spec.NodeAffinity != nil {
			forced, hindered := m.forced(placed, nodes)
			if !hindered {
				continue // it waits for its own node or zone, as in a drain
			}
			if forced.exceeds(w.Share) {
				w.Share, w.GaveUpOn = forced, ""
			}
		}
		conceded, again := m.conceded(placed, now)
		if conceded.exceeds(w.Share) {
			w.Share, w.GaveUpOn = conceded, m.Pod.Name
		}
		if again > 0 && (w.Again == 0 || again < w.Again) {
			w.Again = again
		}
	}
	return w
}

func (s Share) exceeds(other Share) bool {
	order := []Share{Nothing, Zone, Node}
	return slices.Index(order, s) > slices.Index(order, other)
}

// forced is what a member has in common with another wherever its volume lets it run. It is not
// hindered if no other is anywhere near there.
func (m Member) forced(placed []Member, nodes []corev1.Node) (_ Share, hindered bool) {
	var taken, usable []*corev1.Node
	for i := range nodes {
		node := &nodes[i]
		if slices.ContainsFunc(placed, func(peer Member) bool { return peer.Pod.Spec.NodeName == node.Name }) {
			taken = append(taken, node)
		}
		if volume.CheckNodeAffinity(m.Volume, node.Labels) == nil {
			usable = append(usable, node)
		}
	}
	sharing := func(topology string) (count int) {
		for _, node := range usable {
			if slices.ContainsFunc(taken, func(peer *corev1.Node) bool { return peer.Labels[topology] == node.Labels[topology] }) {
				count++
			}
		}
		return count
	}
	nodesShared, zonesShared := sharing(corev1.LabelHostname), sharing(corev1.LabelTopologyZone)
	switch {
	case zonesShared == 0:
		return Nothing, false
	case nodesShared == len(usable):
		return Node, true
	case zonesShared == len(usable):
		return Zone, true
	}
	return Nothing, true
}

// conceded goes by how long the member has waited since the last one was placed. Until then, the spread may not have been the cause.
func (m Member) conceded(placed []Member, now time.Time) (_ Share, again time.Duration) {
	waited := now.Sub(scheduled(m.Pod).LastTransitionTime.Time)
	for _, peer := range placed {
		waited = min(waited, now.Sub(scheduled(peer.Pod).LastTransitionTime.Time))
	}
	left := patience - waited
	if m.NeedsVolume {
		left = patienceForVolume - waited
	}
	switch {
	case left > 0:
		return Nothing, left
	case left+nextConcession > 0:
		return Zone, left + nextConcession
	}
	return Node, 0
}

func scheduled(pod *corev1.Pod) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Zones counts the nodes that could take a member of s, by whether they are in a zone.
func Zones(s shard.Shard, nodes []corev1.Node) (with, without int) {
	selector := labels.SelectorFromSet(s.NodeSelector)
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	for i := range nodes {
		node := &nodes[i]
		_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, s.Tolerations, repels, false)
		switch {
		case repelled || !selector.Matches(labels.Set(node.Labels)):
		case node.Labels[corev1.LabelTopologyZone] != "":
			with++
		default:
			without++
		}
	}
	return with, without
}
