package main

import (
	"context"
	"crypto/rand"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/kube/podnet"
)

// ensure fills object in, and creates it first if need be.
func ensure[T any, O interface {
	*T
	client.Object
}](ctx context.Context, c client.Client, object O) error {
	var found T
	switch err := c.Get(ctx, client.ObjectKeyFromObject(object), O(&found)); {
	case apierrors.IsNotFound(err):
		return c.Create(ctx, object)
	case err != nil:
		return err
	}
	*object = found
	return nil
}

func (w workloads) bind(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	claim.Spec.VolumeName = "pvc-" + claim.Namespace + "-" + claim.Name
	if err := ensure(ctx, w, claim); err != nil || claim.Status.Phase == corev1.ClaimBound {
		return err
	}
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests}
	return w.Status().Update(ctx, claim)
}

// run fills pod in, with the status that its plane's fault gives it.
func (w workloads) run(ctx context.Context, pod *corev1.Pod) error {
	if err := ensure(ctx, w, pod); err != nil {
		return err
	}
	if pod.DeletionTimestamp != nil {
		return w.Delete(ctx, pod, client.GracePeriodSeconds(0))
	}
	ready := !w.faults.stops(pod)
	if pod.Status.PodIP != "" && podnet.Ready(pod) == ready {
		return nil
	}
	pod.Status = w.statusOf(pod, ready)
	return w.Status().Update(ctx, pod)
}

// statusOf has all that kubelet would write, since the operator has to hold it.
func (w workloads) statusOf(pod *corev1.Pod, ready bool) corev1.PodStatus {
	now, ip := metav1.Now(), w.address.String()
	status := corev1.PodStatus{
		Phase: corev1.PodRunning, QOSClass: pod.Status.QOSClass, StartTime: &now,
		PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}}, HostIP: ip, HostIPs: []corev1.HostIP{{IP: ip}},
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now}
		if !ready && (kind == corev1.ContainersReady || kind == corev1.PodReady) {
			condition.Status = corev1.ConditionFalse
		}
		status.Conditions = append(status.Conditions, condition)
	}
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		s := corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, ImageID: c.Image + "@sha256:" + rand.Text() + rand.Text(), ContainerID: "containerd://" + rand.Text() + rand.Text(),
			Ready: ready, Started: new(true), Resources: &c.Resources, AllocatedResources: c.Resources.Requests,
		}
		for _, mount := range c.VolumeMounts {
			s.VolumeMounts = append(s.VolumeMounts, corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath, ReadOnly: mount.ReadOnly})
		}
		if i < len(pod.Spec.InitContainers) {
			s.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now, ContainerID: s.ContainerID}
			status.InitContainerStatuses = append(status.InitContainerStatuses, s)
		} else {
			s.State.Running = &corev1.ContainerStateRunning{StartedAt: now}
			status.ContainerStatuses = append(status.ContainerStatuses, s)
		}
	}
	return status
}
