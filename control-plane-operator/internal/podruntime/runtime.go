// Package podruntime runs a plane as pods: it is package reconcile's Runtime and Applier for a management cluster.
//
// What only pods have is here too: their placement, the history of their templates, and the fleet's waves.
package podruntime

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	events "k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/egress"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/apiserver/admin"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/kube/maintenance"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/reconcile/waves"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/shard"
)

// Env is the management cluster, and what the operator decides for all its planes.
type Env struct {
	// Client reads from the cache, Live from the API.
	Client client.Client
	Live   client.Reader
	Leases coordination.LeasesGetter
	Dial   podnet.Dial
	Events events.EventRecorder
	Log    logr.Logger
	// Holder is this process's name in a Lease.
	Holder string

	Engine  *component.Engine[*v1alpha1.HostedControlPlane]
	Fleet   pod.Fleet
	Network func(context.Context) (egress.Network, error)
	Waves   *waves.Fleet
	// WaveSoak is how long a plane must be ready on new templates before the next may take them.
	WaveSoak time.Duration
}

// Pace is that of pods. restart is how long a member has to come back on a new template.
func Pace(restart time.Duration) reconcile.Pace {
	return reconcile.Pace{
		Changing:     2 * time.Second,
		Failing:      15 * time.Second,
		Settled:      45 * time.Second, // so that a full shard is seen to within a minute
		Calm:         5 * time.Minute,
		Busy:         20 * time.Minute,
		Jitter:       0.2,
		Step:         time.Second,
		Start:        2 * time.Minute,
		Restart:      restart,
		Drain:        5 * time.Second,
		HashesSettle: 30 * time.Second,
	}
}

// Runtime is one plane's pods. Jobs keep it, so it holds only names.
type Runtime struct {
	*Env
	namespace, name string
	uid             types.UID
}

var _ reconcile.Runtime = Runtime{}

// Of returns a plane's runtime.
func (e *Env) Of(hcp *v1alpha1.HostedControlPlane) Runtime {
	return Runtime{Env: e, namespace: hcp.Namespace, name: hcp.Name, uid: hcp.UID}
}

// Store is the plane's namespace, read through the cache.
func (r Runtime) Store() kubestore.Store {
	return kubestore.Store{Namespace: r.namespace, Client: r.Client, Live: r.Live}
}

func (r Runtime) reader(from reconcile.Source) client.Reader {
	if from == reconcile.Live {
		return r.Live
	}
	return r.Client
}

func (r Runtime) load(ctx context.Context) (*kubestore.Record, error) {
	stored, err := r.Store().LoadRecord(ctx)
	if err == nil && (stored == nil || stored.Restored() || stored.Owner.UID != string(r.uid)) {
		return nil, record.ErrStale
	}
	return stored, err
}

func (r Runtime) save(ctx context.Context, stored *kubestore.Record) error {
	err := r.Store().SaveRecord(ctx, stored)
	if apierrors.IsConflict(err) {
		return fmt.Errorf("%w: %w", record.ErrStale, err)
	}
	return err
}

// Record reads the record's ConfigMap.
func (r Runtime) Record(ctx context.Context) (*record.Record, error) {
	stored, err := r.load(ctx)
	if err != nil {
		return nil, err
	}
	return stored.Record, nil
}

// Update writes it back at the resourceVersion that was read.
func (r Runtime) Update(ctx context.Context, change func(*record.Record) error) error {
	stored, err := r.load(ctx)
	if err != nil {
		return err
	}
	if err := change(stored.Record); err != nil {
		return err
	}
	return r.save(ctx, stored)
}

// SpecGeneration is zero for a plane that has gone.
func (r Runtime) SpecGeneration(ctx context.Context) (int64, error) {
	hcp, err := find[v1alpha1.HostedControlPlane](ctx, r.Client, r.namespace, r.name)
	if hcp == nil {
		return 0, err
	}
	return hcp.Generation, nil
}

// Lock holds the shard's Lease.
func (r Runtime) Lock(ctx context.Context, s shard.Shard, purpose reconcile.Purpose, work func(context.Context) error) error {
	lock := maintenance.Lock{Leases: r.Leases, Namespace: r.namespace, Name: s.Names().Lease, Holder: r.Holder + "/" + string(purpose)}
	return lock.Hold(ctx, work)
}

// Event also logs it, because Events last only an hour.
func (r Runtime) Event(kind, reason, message string) {
	plane := &corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind, Namespace: r.namespace, Name: r.name, UID: r.uid,
	}
	r.Events.Event(plane, kind, reason, message)
	r.Log.Info(message, "namespace", r.namespace, "type", kind, "reason", reason)
}

// Etcd dials the members' pods.
func (r Runtime) Etcd(ctx context.Context, s shard.Shard) (reconcile.Etcd, error) {
	cluster, err := r.Dial.Cluster(ctx, r.Store(), s, r.namespace)
	return reconcile.Reach(podnet.DefragTarget(cluster, defrag.Thresholds{})), err
}

// API dials an apiserver's pod.
func (r Runtime) API(ctx context.Context, server observed.Instance) (reconcile.API, error) {
	config, hangUp, err := r.Admin(ctx, server)
	if err != nil {
		return nil, err
	}
	return admin.New(config, hangUp)
}

// Admin returns the way to an apiserver's pod, with every right.
func (r Runtime) Admin(ctx context.Context, server observed.Instance) (_ *rest.Config, hangUp func(), _ error) {
	kubeconfig, err := credentials.SuperAdminKubeconfig(ctx, r.Store())
	if err != nil {
		return nil, nil, err
	}
	return r.Dial.API(kubeconfig, client.ObjectKey{Namespace: r.namespace, Name: server.Name})
}

// Secrets are those of the plane's namespace.
func (r Runtime) Secrets() credentials.Store {
	live := r.Store()
	live.Uncached = true
	return live
}

// Target is the plane's name and namespace.
func (r Runtime) Target() runbook.Target { return runbook.InCluster(r.namespace, r.name) }
