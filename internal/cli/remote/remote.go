// Package remote is the request.Target of a plane in a management cluster, whose members it reaches by
// port-forward. It also has the requests that only such a plane takes.
package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/cli/etcdctl"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubebackup"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/support/shard"
)

// Plane is a HostedControlPlane in a cluster.
type Plane struct {
	key    client.ObjectKey
	client client.Client
	store  kubestore.Store
	dial   podnet.Dial
	leases coordination.LeasesGetter
	pods   corev1client.PodsGetter

	discovery *discovery.DiscoveryClient
}

// Open prepares to talk to a plane. It sends no request.
func Open(config *rest.Config, namespace, name string) (*Plane, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), appsv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1 // the server's flow control is enough for a few dozen reads
	// An export lists every kind, the deprecated ones too.
	config.WarningHandler = rest.NoWarnings{}
	c, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	dial, err := podnet.Forward(config)
	return &Plane{
		key:    client.ObjectKey{Namespace: namespace, Name: name},
		client: c,
		store:  kubestore.Store{Namespace: namespace, Client: c, Live: c},
		dial:   dial,
		leases: api.CoordinationV1(),
		pods:   api.CoreV1(),

		discovery: api.DiscoveryClient,
	}, err
}

var errNoCRD = errors.New("this cluster has no HostedControlPlane CRD; run `shardplane install`")

// Name is that of the resource.
func (p *Plane) Name() string { return p.key.Name }

// Get reads the resource.
func (p *Plane) Get(ctx context.Context) (*v1alpha1.HostedControlPlane, error) {
	var hcp v1alpha1.HostedControlPlane
	switch err := p.client.Get(ctx, p.key, &hcp); {
	case meta.IsNoMatchError(err):
		return nil, fmt.Errorf("%w, or pass --dir for a local plane", errNoCRD)
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("namespace %s has no HostedControlPlane %s; `shardplane list` lists them", p.key.Namespace, p.key.Name)
	case err != nil:
		return nil, err
	}
	return &hcp, nil
}

// Kubeconfig returns an administrator's kubeconfig.
func (p *Plane) Kubeconfig(ctx context.Context) ([]byte, error) {
	hcp, err := p.Get(ctx)
	if err != nil {
		return nil, err
	}
	ref := hcp.Status.Kubeconfig
	if ref == nil {
		return nil, fmt.Errorf("plane %s has no kubeconfig yet; %s says why", hcp.Name, p.Arguments().Command("status"))
	}
	files, err := p.store.Supplied(ctx, credentials.Item{Name: ref.Name, Files: []string{ref.Key}})
	return files[ref.Key], err
}

// Keys are the Secrets and ConfigMaps of its namespace.
func (p *Plane) Keys() credentials.Getter { return p.store }

// Annotate adds to the plane's annotations in one write.
func (p *Plane) Annotate(ctx context.Context, annotations map[string]string) error {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
	if err != nil {
		return err
	}
	hcp := &v1alpha1.HostedControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: p.key.Namespace, Name: p.key.Name}}
	return p.client.Patch(ctx, hcp, client.RawPatch(types.MergePatchType, patch))
}

// Record reads its ConfigMap.
func (p *Plane) Record(ctx context.Context) (*record.Record, error) {
	rec, err := p.store.LoadRecord(ctx)
	if err != nil || rec == nil {
		return nil, cmp.Or(err, fmt.Errorf("%w: namespace %s has no ConfigMap %s", request.ErrNoRecord, p.key.Namespace, record.ConfigMapName))
	}
	return rec.Record, nil
}

// Etcd forwards a port for each connection.
func (p *Plane) Etcd(ctx context.Context, s shard.Shard) (etcdctl.Shard, error) {
	if !s.Managed() {
		return etcdctl.Shard{}, request.ErrUnmanaged
	}
	cluster, err := p.dial.Cluster(ctx, p.store, s, p.key.Namespace)
	return etcdctl.Shard{Cluster: cluster}, err
}

// TakeBackup goes through port-forwards.
func (p *Plane) TakeBackup(ctx context.Context, run record.BackupRun, step func(string)) (*v1alpha1.BackupOutcome, error) {
	host := kubebackup.Host{Name: p.key.Name, Store: p.store, Leases: p.leases, Dial: p.dial}
	return backup.Job{Host: host, Run: run, Step: step}.Take(ctx)
}

// Arguments are its name and namespace.
func (p *Plane) Arguments() runbook.Target { return runbook.InCluster(p.key.Namespace, p.key.Name) }

func (p *Plane) requests() request.Plane { return request.Plane{Target: p} }
