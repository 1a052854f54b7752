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
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/volume"

	"github.com/shardplane/shardplane/internal/kube/podnet"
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
	return pod.Spec.NodeName == "" && podnet.Condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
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
		forced, useful := m.bounds(placed, nodes)
		if forced.exceeds(w.Share) {
			w.Share, w.GaveUpOn = forced, ""
		}
		if forced == useful {
			continue
		}
		conceded, again := m.conceded(placed, now)
		if conceded.exceeds(useful) {
			conceded = useful
		}
		if conceded.exceeds(w.Share) {
			w.Share, w.GaveUpOn = conceded, m.Pod.Name
		}
		if again > 0 && (w.Again == 0 || again < w.Again) {
			w.Again = again
		}
	}
	return w
}

func (s Share) compare(other Share) int {
	order := []Share{Nothing, Zone, Node}
	return slices.Index(order, s) - slices.Index(order, other)
}

func (s Share) exceeds(other Share) bool { return s.compare(other) > 0 }

// bounds returns what a member shares with another wherever its volume lets it run, and the most that it could share there.
// So one that waits for its own node, as in a drain, loosens nothing for the others.
func (m Member) bounds(placed []Member, nodes []corev1.Node) (forced, useful Share) {
	if m.Volume == nil || m.Volume.Spec.NodeAffinity == nil {
		return Nothing, Node
	}
	zones, takenZones, takenNodes := sets.New[string](), sets.New[string](), sets.New[string]()
	for _, peer := range placed {
		takenNodes.Insert(peer.Pod.Spec.NodeName)
	}
	for i := range nodes {
		if zone := nodes[i].Labels[corev1.LabelTopologyZone]; zone != "" {
			if zones.Insert(zone); takenNodes.Has(nodes[i].Name) {
				takenZones.Insert(zone)
			}
		}
	}
	var shares []Share
	for i := range nodes {
		switch node := &nodes[i]; {
		case volume.CheckNodeAffinity(m.Volume, node.Labels) != nil:
		case takenNodes.Has(node.Name):
			shares = append(shares, Node)
		case len(zones) > 1 && takenZones.Has(node.Labels[corev1.LabelTopologyZone]):
			shares = append(shares, Zone)
		default:
			shares = append(shares, Nothing)
		}
	}
	if len(shares) == 0 {
		return Nothing, Nothing
	}
	return slices.MinFunc(shares, Share.compare), slices.MaxFunc(shares, Share.compare)
}

// conceded goes by how long the member has waited since the last one was placed. Until then, the spread may not have been the cause.
func (m Member) conceded(placed []Member, now time.Time) (_ Share, again time.Duration) {
	waited := now.Sub(podnet.Condition(m.Pod, corev1.PodScheduled).LastTransitionTime.Time)
	for _, peer := range placed {
		waited = min(waited, now.Sub(podnet.Condition(peer.Pod, corev1.PodScheduled).LastTransitionTime.Time))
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

// Zones counts the nodes that could take a pod, by whether they are in a zone.
func Zones(pod corev1.PodSpec, nodes []corev1.Node) (with, without int) {
	affinity := nodeaffinity.NewRequiredNodeAffinity(pod.NodeSelector, pod.Affinity)
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	for i := range nodes {
		node := &nodes[i]
		selected, _ := affinity.Match(node) // a malformed one selects nothing
		_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Tolerations, repels, false)
		switch {
		case repelled || !selected:
		case node.Labels[corev1.LabelTopologyZone] != "":
			with++
		default:
			without++
		}
	}
	return with, without
}
