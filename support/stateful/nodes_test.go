package stateful_test

import (
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// unpullable is an image whose pods never start.
const unpullable = "typo"

// runNodes does one round of the work of a scheduler, a kubelet and a storage driver. It binds the
// claims of the two classes, and expands none.
func (c *cluster) runNodes() {
	ctx := c.t.Context()
	raced := func(err error) {
		if !apierrors.IsConflict(err) {
			c.Expect(client.IgnoreNotFound(err)).To(Succeed())
		}
	}
	bound := map[string]bool{}
	for _, claim := range c.claims() {
		class := claim.Spec.StorageClassName
		if claim.Status.Phase == corev1.ClaimPending && class != nil && (*class == elastic || *class == rigid) {
			claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: claim.Spec.Resources.Requests}
			raced(c.admin.Status().Update(ctx, &claim))
		}
		bound[claim.Name] = claim.Status.Phase == corev1.ClaimBound
	}
	for _, pod := range c.pods() {
		switch claim := pod.Spec.Volumes[0].PersistentVolumeClaim; {
		case pod.DeletionTimestamp != nil:
			raced(c.admin.Delete(ctx, &pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
		case pod.Status.StartTime != nil, claim != nil && !bound[claim.ClaimName]:
		case pod.Spec.NodeName == "":
			binding := &corev1.Binding{ObjectMeta: c.meta(pod.Name), Target: corev1.ObjectReference{Name: "node"}}
			raced(c.admin.SubResource("binding").Create(ctx, &pod, binding))
		default:
			start(&pod)
			raced(c.admin.Status().Update(ctx, &pod))
		}
	}
}

// start dates the start back, so that a later loss of readiness is clearly later.
func start(pod *corev1.Pod) {
	started := metav1.NewTime(time.Now().Add(-time.Minute))
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: started}
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &started
	if image := pod.Spec.Containers[0].Image; image == unpullable {
		pod.Status.Phase, ready.Status = corev1.PodPending, corev1.ConditionFalse
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "main", Image: image, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
		}}
	}
	pod.Status.Conditions = []corev1.PodCondition{ready}
}

func (c *cluster) editClaimStatus(name string, edit func(*corev1.PersistentVolumeClaim)) {
	c.t.Helper()
	claim := &corev1.PersistentVolumeClaim{}
	c.Expect(c.admin.Get(c.t.Context(), c.key(name), claim)).To(Succeed())
	patch := client.MergeFrom(claim.DeepCopy())
	edit(claim)
	c.Expect(c.admin.Status().Patch(c.t.Context(), claim, patch)).To(Succeed())
}

// growVolumes gives each claim what it requests.
func (c *cluster) growVolumes() {
	c.t.Helper()
	for _, claim := range c.claims() {
		c.editClaimStatus(claim.Name, func(claim *corev1.PersistentVolumeClaim) { claim.Status.Capacity = claim.Spec.Resources.Requests })
	}
}

func readyPods(pods []corev1.Pod) (n int) {
	for _, pod := range pods {
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil {
				n++
			}
		}
	}
	return n
}

// keepTwoReady fails the test as soon as two replicas are down.
func (c *cluster) keepTwoReady() {
	c.always = func() { c.Expect(readyPods(c.pods())).To(BeNumerically(">=", 2)) }
}
