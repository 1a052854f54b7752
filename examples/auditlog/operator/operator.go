// Package operator runs AuditLogs with Shardplane's public packages.
package operator

import (
	"context"
	"log/slog"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/shardplane/shardplane/examples/auditlog/api"
	"github.com/shardplane/shardplane/support/component"
)

var scheme = runtime.NewScheme()

func init() {
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, gatewayv1.Install, api.AddToScheme)
	utilruntime.Must(kinds.AddToScheme(scheme))
}

// Run serves the AuditLogs of one namespace until ctx ends. Image is for those that name none.
func Run(ctx context.Context, config *rest.Config, namespace, image string) error {
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	mgr, err := manager.New(config, manager.Options{
		Scheme:  scheme,
		Metrics: metrics.Options{BindAddress: "0"},
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		// One is not namespaced, and the other's CRD may be absent.
		Client: client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&storagev1.StorageClass{}, &gatewayv1.HTTPRoute{}}}},
	})
	if err != nil {
		return err
	}
	engine := &component.Engine[*api.AuditLog]{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), FieldManager: "auditlog-operator"}
	err = builder.ControllerManagedBy(mgr).For(&api.AuditLog{}).
		Owns(&appsv1.Deployment{}).Owns(&appsv1.StatefulSet{}).Owns(&batchv1.Job{}).
		Owns(&corev1.Service{}).Owns(&corev1.Secret{}).Owns(&networkingv1.Ingress{}).
		Complete(&reconciler{engine: engine, image: image})
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
