// Package remote is the CLI's view of a plane in a management cluster.
//
// It changes a plane only by asking through the API, as Git could, and reads members by port-forward.
package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane/status"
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

func (p *Plane) get(ctx context.Context) (*v1alpha1.HostedControlPlane, error) {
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

// Status returns the operator's conditions, and what the members say now.
func (p *Plane) Status(ctx context.Context) (*status.Plane, error) {
	hcp, err := p.get(ctx)
	if err != nil {
		return nil, err
	}
	shards := p.shards(ctx, hcp)
	view := &status.Plane{
		Name: hcp.Name, Namespace: hcp.Namespace, Version: hcp.Status.Version, Endpoint: hcp.Status.Endpoint,
		Conditions: hcp.Status.Conditions, Shards: make([]status.Shard, len(shards)), Certificates: hcp.Status.Certificates, Move: hcp.Status.Move,
		Backups: hcp.Status.Backups, Restore: hcp.Status.Restore, Encryption: hcp.Status.Encryption, Upgrade: ptr.Deref(hcp.Status.Upgrade, v1alpha1.UpgradeStatus{}),
	}
	var asked sync.WaitGroup
	for i, s := range shards {
		operator := reported(hcp, s.Name)
		asked.Go(func() {
			view.Shards[i] = p.look(ctx, s, operator)
			view.Shards[i].Rollout, view.Shards[i].Healing = operator.Rollout, operator.Healing
		})
	}
	asked.Wait()
	return view, nil
}

// shards are those that the operator reports. Any other was never made: the members there may be another plane's.
func (p *Plane) shards(ctx context.Context, hcp *v1alpha1.HostedControlPlane) []shard.Shard {
	spec := &hcp.Spec
	if status.Moving(hcp.Status.Move) || hcp.Status.Restore.Phase == v1alpha1.RequestRunning {
		if rec, err := p.record(ctx); err == nil {
			spec = rec.Served(spec)
		}
	}
	shards := slices.DeleteFunc(shard.FromSpec(spec), func(s shard.Shard) bool { return reported(hcp, s.Name) == nil })
	for i, s := range shards {
		// The spec is ahead of these during a change.
		shards[i].Replicas, shards[i].Generation = reported(hcp, s.Name).Replicas, int(reported(hcp, s.Name).Generation)
	}
	return shards
}

func (p *Plane) cluster(ctx context.Context, s shard.Shard) (etcdcluster.Cluster, error) {
	return p.dial.Cluster(ctx, p.store, s, p.key.Namespace)
}

// workloadOf names the StatefulSet that serves a shard now.
func workloadOf(hcp *v1alpha1.HostedControlPlane, name string) string {
	s := shard.Shard{Name: name}
	if told := reported(hcp, name); told != nil {
		s.Generation = int(told.Generation)
	}
	return s.Names().Workload
}

// look asks the members. Where it may not, the operator's word stands in.
func (p *Plane) look(ctx context.Context, s shard.Shard, operator *v1alpha1.ShardStatus) status.Shard {
	view := status.ShardOf(s, nil)
	view.Available, view.Problem = operator.Available, operator.Message
	if !s.Managed() {
		return view
	}
	cluster, err := p.cluster(ctx, s)
	if err != nil {
		view.Problem = strings.TrimPrefix(fmt.Sprintf("%s; its members were not asked: %v", view.Problem, err), "; ")
		return view
	}
	return status.ShardOf(s, cluster.Observe(ctx))
}

// Kubeconfig returns an administrator's kubeconfig.
func (p *Plane) Kubeconfig(ctx context.Context) ([]byte, error) {
	hcp, err := p.get(ctx)
	if err != nil {
		return nil, err
	}
	ref := hcp.Status.Kubeconfig
	if ref == nil {
		return nil, fmt.Errorf("plane %s has no kubeconfig yet; `shardplane status %[1]s -n %s` says why", hcp.Name, hcp.Namespace)
	}
	files, err := p.store.Supplied(ctx, credentials.Item{Name: ref.Name, Files: []string{ref.Key}})
	return files[ref.Key], err
}

// Defrag asks the operator to defragment a shard, and waits for its answer.
func (p *Plane) Defrag(ctx context.Context, name string, step func(string)) (summary string, err error) {
	hcp, err := p.get(ctx)
	if err != nil {
		return "", err
	}
	if err := managedShard(hcp, name, "defragments"); err != nil {
		return "", err
	}
	annotation, request := v1alpha1.DefragRequestPrefix+name, time.Now().UTC().Format(time.RFC3339Nano)
	if err := p.ask(ctx, hcp, request, annotation); err != nil {
		return "", err
	}
	step("Defragmenting shard " + name + ", one member at a time")
	return p.awaitAnswer(ctx, name, annotation, request, func(s *v1alpha1.ShardStatus) *v1alpha1.RequestStatus { return s.Defrag })
}

var errHibernated = errors.New("the plane is hibernated; remove spec.hibernated first")

// managedShard says why the operator cannot be asked to do something to a shard, if it cannot.
func managedShard(hcp *v1alpha1.HostedControlPlane, name, does string) error {
	var names []string
	for _, s := range shard.FromSpec(&hcp.Spec) {
		names = append(names, s.Name)
	}
	switch {
	case !slices.Contains(names, name) && reported(hcp, name) == nil:
		return fmt.Errorf("plane %s has no shard %q; its shards are %s", hcp.Name, name, strings.Join(names, ", "))
	case hcp.Spec.Hibernated:
		return errHibernated
	case hcp.Spec.Etcd.Unmanaged != nil:
		return fmt.Errorf("shard %s is unmanaged; whoever runs it %s it", name, does)
	case reported(hcp, name) == nil:
		return notStarted(hcp, name)
	}
	return nil
}

func notStarted(hcp *v1alpha1.HostedControlPlane, shard string) error {
	return fmt.Errorf("shard %s has not been started; `shardplane status %s -n %s` says why", shard, hcp.Name, hcp.Namespace)
}

func reported(hcp *v1alpha1.HostedControlPlane, name string) *v1alpha1.ShardStatus {
	if i := slices.IndexFunc(hcp.Status.Shards, func(s v1alpha1.ShardStatus) bool { return s.Name == name }); i >= 0 {
		return &hcp.Status.Shards[i]
	}
	return nil
}
