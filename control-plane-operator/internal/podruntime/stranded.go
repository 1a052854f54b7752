package podruntime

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

	"github.com/shardplane/shardplane/internal/kube/podnet"
)

// mountGrace is how long a volume may take to attach before it is doubted.
const mountGrace = 2 * time.Minute

// loss is what a member has lost. The zero value means nothing.
type loss struct {
	// why completes a sentence about the member.
	why   string
	since time.Time
	node  bool
	// cordoned names the node that it would run on. That is no loss.
	cordoned string
}

// stranded says whether a member that is not ready has lost its node or its volume.
func (r Runtime) stranded(ctx context.Context, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, now time.Time) (loss, error) {
	since := unreadySince(pod)
	if podnet.Ready(pod) {
		return loss{}, nil
	}
	if lost, err := r.nodeLoss(ctx, pod); err != nil || lost.node {
		return lost, err
	}
	switch {
	case claim == nil || claim.Spec.VolumeName == "":
	case claim.Status.Phase == corev1.ClaimLost:
		return loss{why: "has lost its volume " + claim.Spec.VolumeName, since: since}, nil
	case pod.Spec.NodeName == "":
		return r.volumeStranded(ctx, claim.Spec.VolumeName, since)
	case present(pod) && now.Sub(since) > mountGrace && podnet.Condition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionFalse:
		return loss{why: r.unmountable(ctx, pod, claim), since: since}, nil
	}
	return loss{}, nil
}

// nodeLost reports whether a pod's node is deleted or not ready.
func (r Runtime) nodeLost(ctx context.Context, pod *corev1.Pod) (bool, error) {
	lost, err := r.nodeLoss(ctx, pod)
	return lost.node, err
}

func (r Runtime) nodeLoss(ctx context.Context, pod *corev1.Pod) (loss, error) {
	if pod.Spec.NodeName == "" {
		return loss{}, nil
	}
	node, err := find[corev1.Node](ctx, r.Client, "", pod.Spec.NodeName)
	switch {
	case err != nil:
		return loss{}, err
	case node == nil:
		return loss{why: "is on node " + pod.Spec.NodeName + ", which has been deleted", since: unreadySince(pod), node: true}, nil
	case nodeReadiness(node).Status != corev1.ConditionTrue:
		since := nodeReadiness(node).LastTransitionTime.Time
		return loss{why: "is on node " + node.Name + ", which is not ready", since: since, node: true}, nil
	}
	return loss{}, nil
}

// volumeStranded looks for a ready node that a volume can be used on. One that is cordoned counts.
func (r Runtime) volumeStranded(ctx context.Context, name string, since time.Time) (loss, error) {
	pv, err := find[corev1.PersistentVolume](ctx, r.Live, "", name)
	if err != nil || pv == nil || pv.Spec.NodeAffinity == nil {
		return loss{}, err
	}
	nodes, err := CachedNodes(ctx, r.Client)
	if err != nil {
		return loss{}, err
	}
	var lost []time.Time
	var cordoned []string
	for i := range nodes {
		switch node := &nodes[i]; {
		case volume.CheckNodeAffinity(pv, node.Labels) != nil:
		case nodeReadiness(node).Status != corev1.ConditionTrue:
			lost = append(lost, nodeReadiness(node).LastTransitionTime.Time)
		case node.Spec.Unschedulable:
			cordoned = append(cordoned, node.Name)
		default:
			return loss{}, nil
		}
	}
	if len(cordoned) > 0 {
		return loss{cordoned: slices.Min(cordoned)}, nil
	}
	if len(lost) > 0 {
		since = slices.MaxFunc(lost, time.Time.Compare)
	}
	return loss{why: fmt.Sprintf("has its volume %s where no node is ready", name), since: since}, nil
}

// unmountable goes by kubelet's Events, because a pod's status does not tell a volume that is gone
// from a Secret or a network that is.
func (r Runtime) unmountable(ctx context.Context, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) string {
	var events corev1.EventList
	if r.Live.List(ctx, &events, client.InNamespace(pod.Namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID)}) != nil {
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
		Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints, PodCIDRs: node.Spec.PodCIDRs},
		Status: corev1.NodeStatus{
			Addresses:  node.Status.Addresses,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready.Status, LastTransitionTime: ready.LastTransitionTime}},
		},
	}
}
