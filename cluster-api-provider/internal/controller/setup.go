package controller

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	controlplanev1 "github.com/shardplane/shardplane/api/clusterapi/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1"
)

// NewScheme returns every kind that the provider reads or writes.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must((&runtime.SchemeBuilder{corev1.AddToScheme, clusterv1.AddToScheme, controlplanev1.AddToScheme, v1alpha1.AddToScheme}).AddToScheme(scheme))
	return scheme
}

// Uncached are the kinds of which the provider reads a few objects among many.
var Uncached = []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}, &corev1.Namespace{}, &corev1.PersistentVolumeClaim{}}

// Options let several providers share a management cluster.
type Options struct{ Namespace, WatchFilter string }

// CacheOptions hold the cache to the objects that the provider serves.
func (o Options) CacheOptions() cache.Options {
	var served cache.ByObject
	if o.Namespace != "" {
		served.Namespaces = map[string]cache.Config{o.Namespace: {}}
	}
	clusters := served
	if o.WatchFilter != "" {
		served.Label = labels.SelectorFromSet(labels.Set{clusterv1.WatchLabel: o.WatchFilter})
	}
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&controlplanev1.ShardplaneControlPlane{}: served,
			&clusterv1.Cluster{}:                     clusters,
			&v1alpha1.HostedControlPlane{}:           {},
		},
	}
}

// Setup adds the controller to mgr.
func Setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 4,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](100*time.Millisecond, 30*time.Second),
		}).
		For(&controlplanev1.ShardplaneControlPlane{}).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(ofCluster)).
		// A renewal and each step of a rotation change the plane's status, so its Secrets need no watch.
		Watches(&v1alpha1.HostedControlPlane{}, handler.EnqueueRequestsFromMapFunc(ofPlane)).
		Complete(reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader()})
}

func ofCluster(_ context.Context, cluster client.Object) []ctrl.Request {
	ref := cluster.(*clusterv1.Cluster).Spec.ControlPlaneRef
	if ref.Kind != controlplanev1.Kind {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: cluster.GetNamespace(), Name: ref.Name}}}
}

func ofPlane(_ context.Context, plane client.Object) []ctrl.Request {
	namespace, name, ours := strings.Cut(plane.GetAnnotations()[ownerAnnotation], "/")
	if !ours {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}}
}
