package controller

import (
	"slices"

	routev1 "github.com/openshift/api/route/v1"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/packed"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podruntime"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

// parts are the kinds of a plane's objects, each change to which wakes it.
var parts = []client.Object{
	&appsv1.StatefulSet{}, &appsv1.Deployment{}, &corev1.Pod{}, &corev1.Service{},
	&corev1.Secret{}, &corev1.ConfigMap{}, &corev1.ServiceAccount{}, &rbacv1.Role{}, &rbacv1.RoleBinding{},
	&policyv1.PodDisruptionBudget{}, &networkingv1.NetworkPolicy{}, &networkingv1.Ingress{}, &corev1.PersistentVolumeClaim{}, &batchv1.Job{},
}

// NewCache packs all that there is one of, or more, for each plane.
var NewCache = packed.NewCache(slices.Concat(parts, []client.Object{
	&coordinationv1.Lease{}, &monitoringv1.ServiceMonitor{}, &monitoringv1.PrometheusRule{}, &gatewayv1.TLSRoute{}, &routev1.Route{},
})...)

// CacheOptions hold the cache to the selected planes, our other kinds, storage classes, namespaces, the
// readiness of nodes, the names of CRDs, and objects with our label.
func CacheOptions(planes labels.Selector) cache.Options {
	return cache.Options{
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{kubestore.ManagedByLabel: kubestore.ManagedBy}),
		DefaultTransform:     trim,
		ByObject: map[client.Object]cache.ByObject{
			&v1alpha1.HostedControlPlane{}: {Label: planes},
			&v1alpha1.ControlPlaneAddOn{}:  {Label: labels.Everything(), Transform: cache.TransformStripManagedFields()},
			&v1alpha1.KubeconfigRequest{}:  {Label: labels.Everything(), Transform: cache.TransformStripManagedFields()},
			crdMetadata():                  {Label: labels.Everything(), Transform: cache.TransformStripManagedFields()},
			&storagev1.StorageClass{}:      {Label: labels.Everything()},
			&corev1.Namespace{}:            {Label: labels.Everything()},
			&corev1.Node{}:                 {Label: labels.Everything()},
		},
	}
}

// trim leaves managedFields only to the kinds that the engine applies.
func trim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Node:
		return podruntime.TrimNode(o), nil
	case *corev1.Pod:
		trimPod(o)
	case *corev1.Secret, *corev1.Namespace, *corev1.PersistentVolumeClaim, *storagev1.StorageClass, *v1alpha1.HostedControlPlane:
		o.(client.Object).SetManagedFields(nil)
	}
	return object, nil
}

// trimPod drops the bulk of a pod, which is decoded for each call to it. No pod is written back from the cache.
func trimPod(pod *corev1.Pod) {
	pod.ManagedFields = nil
	pod.Spec.Affinity, pod.Spec.TopologySpreadConstraints = nil, nil
	for i, c := range pod.Spec.InitContainers {
		pod.Spec.InitContainers[i] = corev1.Container{Name: c.Name, Image: c.Image}
	}
	for i, c := range pod.Spec.Containers {
		pod.Spec.Containers[i] = corev1.Container{Name: c.Name, Image: c.Image}
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			statuses[i].VolumeMounts, statuses[i].Resources, statuses[i].AllocatedResources = nil, nil, nil
		}
	}
}
