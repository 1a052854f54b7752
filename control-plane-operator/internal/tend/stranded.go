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

// stranded says what a member that is not ready has lost, its node or its volume, and since when.
func (s Shard) stranded(ctx context.Context, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, now time.Time) (why string, since time.Time, err error) {
	since = unreadySince(pod)
	switch {
	case ready(pod):
		return "", since, nil
	case claim != nil && claim.Status.Phase == corev1.ClaimLost:
		return "has lost its volume " + claim.Spec.VolumeName, since, nil
	case pod.Spec.NodeName == "" && claim != nil && claim.Spec.VolumeName != "":
		return s.volumeStranded(ctx, claim.Spec.VolumeName, since)
	case pod.Spec.NodeName == "":
		return "", since, nil
	}
	node, err := find[corev1.Node](ctx, s.Client, "", pod.Spec.NodeName)
	switch {
	case err != nil:
		return "", since, err
	case node == nil:
		return fmt.Sprintf("is on node %s, which has been deleted", pod.Spec.NodeName), since, nil
	case nodeReadiness(node).Status != corev1.ConditionTrue:
		return fmt.Sprintf("is on node %s, which is not ready", node.Name), nodeReadiness(node).LastTransitionTime.Time, nil
	case claim != nil && present(pod) && now.Sub(since) > mountGrace && condition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionFalse:
		return s.unmountable(ctx, pod, claim), since, nil
	}
	return "", since, nil
}

// volumeStranded looks for a ready node that a volume can be used on. One that is cordoned counts.
func (s Shard) volumeStranded(ctx context.Context, name string, since time.Time) (string, time.Time, error) {
	pv, err := find[corev1.PersistentVolume](ctx, s.Live, "", name)
	if err != nil || pv == nil || pv.Spec.NodeAffinity == nil {
		return "", since, err
	}
	var nodes corev1.NodeList
	if err := s.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return "", since, err
	}
	var lost []time.Time
	for i := range nodes.Items {
		switch node := &nodes.Items[i]; {
		case volume.CheckNodeAffinity(pv, node.Labels) != nil:
		case nodeReadiness(node).Status == corev1.ConditionTrue:
			return "", since, nil
		default:
			lost = append(lost, nodeReadiness(node).LastTransitionTime.Time)
		}
	}
	if len(lost) > 0 {
		since = slices.MaxFunc(lost, time.Time.Compare)
	}
	return fmt.Sprintf("has its volume %s where no node is ready", name), since, nil
}

// unmountable goes by kubelet's Events, because a pod's status does not tell a volume that is gone
// from a Secret or a network that is.
func (s Shard) unmountable(ctx context.Context, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) string {
	var events corev1.EventList
	if claim.Spec.VolumeName == "" || s.Live.List(ctx, &events, client.InNamespace(pod.Namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID)}) != nil {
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

// TrimNode keeps of a node what is needed to tell whether a member is stranded.
func TrimNode(node *corev1.Node) *corev1.Node {
	ready := nodeReadiness(node)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion, Labels: node.Labels},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: ready.Status, LastTransitionTime: ready.LastTransitionTime},
		}},
	}
}
