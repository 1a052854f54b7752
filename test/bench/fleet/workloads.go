package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardplane/shardplane/internal/kube/podnet"
)

// workloads stands for the controllers of StatefulSets and Deployments, the scheduler, kubelet and a
// provisioner. It makes real Pods and claims, which are ready as soon as they exist.
type workloads struct {
	client.Client
	address netip.Addr
	faults  *faults
}

func (m *management) simulate(ctx context.Context, address netip.Addr, faults *faults) (stop func(), _ error) {
	mgr, err := ctrl.NewManager(m.admin, ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:   cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
	})
	if err != nil {
		return nil, err
	}
	m.cached, m.informers = mgr.GetClient(), mgr.GetCache()
	w := workloads{m.cached, address, faults}
	manage := func(kind client.Object) *ctrl.Builder {
		return ctrl.NewControllerManagedBy(mgr).For(kind).Owns(&corev1.Pod{}).WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
			WithEventFilter(predicate.NewPredicateFuncs(func(o client.Object) bool { return o.GetNamespace() != operatorNamespace }))
	}
	if err := errors.Join(
		manage(&appsv1.StatefulSet{}).Complete(reconcile.AsReconciler(w, reconciler[*appsv1.StatefulSet](w.statefulSet))),
		manage(&appsv1.Deployment{}).Complete(reconcile.AsReconciler(w, reconciler[*appsv1.Deployment](w.deployment))),
	); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := mgr.Start(ctx); err != nil {
			progress("the simulated controllers have stopped: %v", err)
		}
	}()
	mgr.GetCache().WaitForCacheSync(ctx)
	return func() {
		cancel()
		<-ended
	}, nil
}

type reconciler[O client.Object] func(context.Context, O) error

func (r reconciler[O]) Reconcile(ctx context.Context, object O) (ctrl.Result, error) {
	return ctrl.Result{}, r(ctx, object)
}

func checksum(text string) int { return int(crc32.ChecksumIEEE([]byte(text))) }

func revisionOf(name string, template *corev1.PodTemplateSpec) string {
	return fmt.Sprintf("%s-%x", name, checksum(template.String()))
}

func (w workloads) statefulSet(ctx context.Context, set *appsv1.StatefulSet) error {
	revision := revisionOf(set.Name, &set.Spec.Template)
	status := appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, CurrentRevision: revision, UpdateRevision: revision}
	for i := range int(*set.Spec.Replicas) {
		pod := podOf(set, "StatefulSet", &set.Spec.Template, fmt.Sprint(set.Name, "-", i), revision, i)
		for _, template := range set.Spec.VolumeClaimTemplates {
			claim := template.DeepCopy()
			claim.Namespace, claim.Name, claim.Labels = set.Namespace, claim.Name+"-"+pod.Name, labels.Merge(claim.Labels, set.Spec.Selector.MatchLabels)
			if err := w.bind(ctx, claim); err != nil {
				return err
			}
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: template.Name,
				VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}})
		}
		if err := w.run(ctx, pod); err != nil {
			return err
		}
		if status.Replicas++; podnet.Ready(pod) {
			status.ReadyReplicas++
		}
		if pod.Labels[appsv1.StatefulSetRevisionLabel] == revision {
			status.UpdatedReplicas++
		}
	}
	if status.AvailableReplicas = status.ReadyReplicas; equality.Semantic.DeepEqual(status, set.Status) {
		return nil
	}
	set.Status = status
	return w.Status().Update(ctx, set)
}

func (w workloads) deployment(ctx context.Context, d *appsv1.Deployment) error {
	revision := revisionOf(d.Name, &d.Spec.Template)
	status := appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: *d.Spec.Replicas, UpdatedReplicas: *d.Spec.Replicas}
	var names []string
	for i := range int(*d.Spec.Replicas) {
		pod := podOf(d, "Deployment", &d.Spec.Template, fmt.Sprint(revision, "-", i), revision, i)
		if err := w.run(ctx, pod); err != nil {
			return err
		}
		if names = append(names, pod.Name); podnet.Ready(pod) {
			status.ReadyReplicas++
		}
	}
	var pods corev1.PodList
	err := w.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabels(d.Spec.Selector.MatchLabels))
	for _, pod := range pods.Items {
		if !slices.Contains(names, pod.Name) {
			err = errors.Join(err, client.IgnoreNotFound(w.Delete(ctx, &pod, client.GracePeriodSeconds(0))))
		}
	}
	if status.AvailableReplicas = status.ReadyReplicas; err != nil || equality.Semantic.DeepEqual(status, d.Status) {
		return err
	}
	d.Status = status
	return w.Status().Update(ctx, d)
}

func podOf(owner client.Object, kind string, template *corev1.PodTemplateSpec, name, revision string, index int) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.Labels[appsv1.StatefulSetRevisionLabel] = owner.GetNamespace(), name, revision
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
	pod.Spec.NodeName = nodeName(checksum(owner.GetNamespace()) + index)
	return pod
}
