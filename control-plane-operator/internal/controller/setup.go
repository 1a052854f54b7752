package controller

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	events "k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/addons"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/exposure"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podruntime"
	"github.com/shardplane/shardplane/control-plane-operator/internal/signer"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/waves"
	"github.com/shardplane/shardplane/support/component"
)

// fieldManager is the operator's name in server-side apply.
const fieldManager = "shardplane"

const (
	workers                = 8
	concurrentObservations = 16
)

// Options are what the operator decides for all planes.
type Options struct {
	Fleet pod.Fleet
	// Sharding is the EtcdSharding feature gate.
	Sharding       bool
	RestartTimeout time.Duration
	// MaxReplacements is how many stranded members are replaced at once, over all planes.
	MaxReplacements int
	// MaxMoves is how many planes move kinds at once.
	MaxMoves int
	// MaxBackups is how many planes are backed up at once.
	MaxBackups int
	// MaxRollouts is how many planes take this operator's new pod templates at once, and WaveSoak
	// how long each must then be ready.
	MaxRollouts int
	WaveSoak    time.Duration
	Dial        podnet.Dial
}

// optional are the kinds that are applied only while their CRD exists.
var optional = []schema.GroupVersionKind{
	monitoringv1.SchemeGroupVersion.WithKind(monitoringv1.ServiceMonitorsKind),
	monitoringv1.SchemeGroupVersion.WithKind(monitoringv1.PrometheusRuleKind),
	exposure.TLSRoute,
	exposure.Route,
}

func crdName(kind schema.GroupVersionKind) string {
	return strings.ToLower(kind.Kind) + "s." + kind.Group
}

func crdMetadata() *metav1.PartialObjectMetadata {
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	return crd
}

// Setup adds the controller to mgr. Its background jobs end with ctx.
func Setup(ctx context.Context, mgr ctrl.Manager, o Options) error {
	kube, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	// The manager's own recorder folds Events that differ only in their message, such as those of two shards.
	broadcaster := events.NewBroadcaster(events.WithContext(ctx))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: kube.CoreV1().Events("")})
	q, cached := newQueue(), mgr.GetClient()
	network := &managementNetwork{cached: cached, live: mgr.GetAPIReader()}
	r := &reconciler{
		core: reconcile.New(logr.NewContext(ctx, mgr.GetLogger()), reconcile.Options{
			Pace:         podruntime.Pace(o.RestartTimeout),
			Wake:         q.wake,
			Busy:         q.busy,
			NoNewShards:  !o.Sharding,
			Replacements: podruntime.Replacements(o.MaxReplacements, cached),
			Moves:        podruntime.Moves(o.MaxMoves, cached),
			Backups:      podruntime.Backups(o.MaxBackups, cached),
			Observations: jobs.NewGate(concurrentObservations, time.Second, q.inHurry),
		}),
		env: &podruntime.Env{
			Client: cached,
			Live:   mgr.GetAPIReader(),
			Leases: kube.CoordinationV1(),
			Dial:   o.Dial,
			Events: broadcaster.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: "control-plane-operator"}),
			Log:    mgr.GetLogger(),
			Holder: "control-plane-operator_" + rand.Text()[:8],
			Engine: &component.Engine[*v1alpha1.HostedControlPlane]{
				Client: cached, Live: mgr.GetAPIReader(), FieldManager: fieldManager, Optional: optional,
			},
			Fleet:   o.Fleet,
			Network: network.get,
			Waves: &waves.Fleet{
				Limit:      o.MaxRollouts,
				Wake:       q.wake,
				Namespaces: func() (sets.Set[string], error) { return podruntime.Namespaces(ctx, mgr.GetCache()) },
			},
			WaveSoak: o.WaveSoak,
		},
		network:  network,
		queue:    q,
		slowLane: jobs.NewGate(1, 200*time.Millisecond, q.unhindered),
	}

	byNamespace := q.byNamespace(func(o client.Object) { r.addOns.Notice(o) })
	b := ctrl.NewControllerManagedBy(mgr).Named("hostedcontrolplane").
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](100*time.Millisecond, time.Minute),
		}).
		WatchesRawSource(source.Func(q.start)).
		WatchesRawSource(source.Func(r.followNetwork)).
		Watches(&v1alpha1.HostedControlPlane{}, q.byPlane()).
		// A held Lease is renewed every few seconds, and only its loss concerns the operator.
		Watches(&coordinationv1.Lease{}, byNamespace, builder.WithPredicates(predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }})).
		Watches(&corev1.Namespace{}, q.byAssignedUser()).
		Watches(&storagev1.StorageClass{}, handler.EnqueueRequestsFromMapFunc(r.unsettledPlanes)).
		Watches(&v1alpha1.ControlPlaneAddOn{}, handler.EnqueueRequestsFromMapFunc(r.planesOfAddOn), builder.WithPredicates(addOnEdited)).
		WatchesMetadata(crdMetadata(), handler.EnqueueRequestsFromMapFunc(r.planesAfterCRD))
	for _, kind := range parts {
		b = b.Watches(kind, byNamespace)
	}
	if err := metrics.Registry.Register(statusMetrics{mgr.GetCache()}); err != nil {
		return err
	}
	c, err := b.Build(r)
	if err != nil {
		return err
	}
	r.env.Engine.Absent = absentUntilWatched(ctx, mgr, c, byNamespace)
	r.addOns = addons.New(ctx, r.env, q.wake)
	return errors.Join(r.addOns.Setup(mgr), signer.Setup(mgr, r.env))
}

// addOnEdited passes over the counts in an add-on's status. Planes act on a spec once that status describes it.
var addOnEdited = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1alpha1.ControlPlaneAddOn), e.ObjectNew.(*v1alpha1.ControlPlaneAddOn)
	return before.UID != after.UID || before.Status.Revision != after.Status.Revision ||
		before.Status.ObservedGeneration != after.Status.ObservedGeneration
}}

// planesOfAddOn wakes those that it selects, and those that have it.
func (r *reconciler) planesOfAddOn(ctx context.Context, addOn client.Object) []ctrl.Request {
	return r.planesWhere(ctx, func(hcp *v1alpha1.HostedControlPlane) bool {
		return addons.Concerns(addOn.(*v1alpha1.ControlPlaneAddOn), hcp)
	})
}

// planesAfterCRD wakes every plane when an optional kind comes or goes.
func (r *reconciler) planesAfterCRD(ctx context.Context, crd client.Object) []ctrl.Request {
	if !slices.ContainsFunc(optional, func(kind schema.GroupVersionKind) bool { return crd.GetName() == crdName(kind) }) {
		return nil
	}
	return r.planesWhere(ctx, func(*v1alpha1.HostedControlPlane) bool { return true })
}

// unsettledPlanes wakes the planes that may be waiting for a StorageClass.
func (r *reconciler) unsettledPlanes(ctx context.Context, _ client.Object) []ctrl.Request {
	return r.planesWhere(ctx, func(hcp *v1alpha1.HostedControlPlane) bool {
		return slices.ContainsFunc(hcp.Status.Components, func(c v1alpha1.ComponentStatus) bool { return !c.Settled })
	})
}

func (r *reconciler) planesWhere(ctx context.Context, concerned func(*v1alpha1.HostedControlPlane) bool) (requests []ctrl.Request) {
	var planes v1alpha1.HostedControlPlaneList
	if err := r.env.Client.List(ctx, &planes, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "planes will see the change at their next resync")
	}
	for i := range planes.Items {
		if concerned(&planes.Items[i]) {
			requests = append(requests, request(planes.Items[i].Namespace))
		}
	}
	return requests
}

// absentUntilWatched tells the engine whether an optional kind is missing, and starts to watch it
// the first time that it is not.
func absentUntilWatched(ctx context.Context, mgr ctrl.Manager, c controller.Controller, byNamespace handler.EventHandler) func(schema.GroupVersionKind) bool {
	var watched sync.Map
	return func(kind schema.GroupVersionKind) bool {
		// OpenShift serves Routes without a CRD, and an older Gateway API has the CRD without the version.
		crd := crdMetadata()
		if err := mgr.GetCache().Get(ctx, client.ObjectKey{Name: crdName(kind)}, crd); err != nil && kind != exposure.Route || crd.DeletionTimestamp != nil {
			return true
		}
		if _, err := mgr.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) && kind.Group != monitoringv1.SchemeGroupVersion.Group {
			return true
		}
		if _, already := watched.LoadOrStore(kind, true); !already {
			object, err := mgr.GetScheme().New(kind)
			if typed, ok := object.(client.Object); ok {
				err = c.Watch(source.Kind(mgr.GetCache(), typed, byNamespace))
			}
			if err != nil {
				mgr.GetLogger().Error(err, "changes to this kind are undone only at each resync", "kind", kind.Kind)
			}
		}
		return false
	}
}
