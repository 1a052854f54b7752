package tend

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mountGrace is how long a volume may take to attach before it is doubted.
const mountGrace = 2 * time.Minute

// loss is what a member has lost. The zero value means nothing.
type loss struct {
	// why completes a sentence about the member.
	why   string
	since time.Time
	node  bool
}

// stranded says whether a member that is not ready has lost its node or its volume.
func (s Shard) stranded(ctx context.Context, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, now time.Time) (loss, error) {
	since := unreadySince(pod)
	if ready(pod) {
		return loss{}, nil
	}
	if lost, err := s.nodeLoss(ctx, pod); err != nil || lost.node {
		return lost, err
	}
	switch {
	case claim == nil || claim.Spec.VolumeName == "":
	case claim.Status.Phase == corev1.ClaimLost:
		return loss{why: "has lost its volume " + claim.Spec.VolumeName, since: since}, nil
	case pod.Spec.NodeName == "":
		return s.volumeStranded(ctx, claim.Spec.VolumeName, since)
	case present(pod) && now.Sub(since) > mountGrace && condition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionFalse:
		return loss{why: s.unmountable(ctx, pod, claim), since: since}, nil
	}
	return loss{}, nil
}

// NodeLost reports whether a pod's node is deleted or not ready.
func (e *Env) NodeLost(ctx context.Context, pod *corev1.Pod) (bool, error) {
	lost, err := e.nodeLoss(ctx, pod)
	return lost.node, err
}

func (e *Env) nodeLoss(ctx context.Context, pod *corev1.Pod) (loss, error) {
	if pod.Spec.NodeName == "" {
		return loss{}, nil
	}
	node, err := find[corev1.Node](ctx, e.Client, "", pod.Spec.NodeName)
	switch {
	case err != nil:
		return loss{}, err
	case node == nil:
		return loss{fmt.Sprintf("is on node %s, which has been deleted", pod.Spec.NodeName), unreadySince(pod), true}, nil
	case nodeReadiness(node).Status != corev1.ConditionTrue:
		return loss{fmt.Sprintf("is on node %s, which is not ready", node.Name), nodeReadiness(node).LastTransitionTime.Time, true}, nil
	}
	return loss{}, nil
}

// volumeStranded looks for a ready node that a volume can be used on. One that is cordoned counts.
func (s Shard) volumeStranded(ctx context.Context, name string, since time.Time) (loss, error) {
	pv, err := find[corev1.PersistentVolume](ctx, s.Live, "", name)
	if err != nil || pv == nil || pv.Spec.NodeAffinity == nil {
		return loss{}, err
	}
	var nodes corev1.NodeList
	if err := s.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return loss{}, err
	}
	var lost []time.Time
	for i := range nodes.Items {
		switch node := &nodes.Items[i]; {
		case volume.CheckNodeAffinity(pv, node.Labels) != nil:
		case nodeReadiness(node).Status == corev1.ConditionTrue:
			return loss{}, nil
		default:
			lost = append(lost, nodeReadiness(node).LastTransitionTime.Time)
		}
	}
	if len(lost) > 0 {
		since = slices.MaxFunc(lost, time.Time.Compare)
	}
	return loss{why: fmt.Sprintf("has its volume %s where no node is ready", name), since: since}, nil
}

// unmountable goes by kubelet's Events, because a pod's status does not tell a volume that is gone
// from a Secret or a network that is.
func (s Shard) unmountable(ctx context.Context, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) string {
	var events corev1.EventList
	if s.Live.List(ctx, &events, client.InNamespace(pod.Namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID)}) != nil {
		return ""
	}
	if slices.ContainsFunc(events.Items, func(e corev1.Event) bool {
		return (e.Reason == "FailedMount" || e.Reason == "FailedAttachVolume") && strings.Contains(e.Message, strconv.Quote(claim.Spec.VolumeName))
	}) {
		return "cannot mount its volume " + claim.Spec.VolumeName
	}
	return ""
}

func nodeReadiness(node *corev1.Node) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c
		}
	}
	return corev1.NodeCondition{LastTransitionTime: node.CreationTimestamp}
}

// TrimNode keeps of a node what says where members can run, whether one is stranded, and which addresses are the cluster's.
func TrimNode(node *corev1.Node) *corev1.Node {
	ready := nodeReadiness(node)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion, Labels: node.Labels},
		Spec:       corev1.NodeSpec{Taints: node.Spec.Taints, PodCIDRs: node.Spec.PodCIDRs},
		Status: corev1.NodeStatus{
			Addresses:  node.Status.Addresses,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready.Status, LastTransitionTime: ready.LastTransitionTime}},
		},
	}
}
