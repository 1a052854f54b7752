package addons

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/addons/addonplan"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podruntime"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/component"
)

// The pauses between two rounds. Nothing watches the hosted cluster, so calm is how long an edit there lasts.
const (
	changing = 2 * time.Second
	troubled = 30 * time.Second
	calm     = 10 * time.Minute
	// roundTimeout is enough for a network plugin's few dozen CRDs.
	roundTimeout = 2 * time.Minute
)

// trigger is all that is worth a round at once.
type trigger struct {
	revision  string
	inputs    [sha256.Size]byte
	edits     int
	planeWell bool
	soak      time.Duration
}

// outcome is what a round has found.
type outcome struct {
	revision string
	phase    v1alpha1.AddOnPhase
	message  string
	// unsettled is since when it has not been ready, and erring since when each round has had an error.
	unsettled, erring time.Time
}

// task is one add-on on one plane, as a pass found them.
type task struct {
	*Manager
	trigger
	name    string
	runtime podruntime.Runtime
	record  *record.Record
	plane   metav1.OwnerReference
	values  addonplan.Values
	pods    *component.PodDefaults
	signer  credentials.ClientSigner
	// lifetime is that of the identity's certificates.
	lifetime time.Duration
	// content is nil for an earlier revision, which is read when it is needed.
	content *v1alpha1.AddOnContent
}

func (p pass) newTask(ctx context.Context, name string) (_ *task, err error) {
	in := p.built
	t := &task{
		Manager: p.Manager, name: name, runtime: p.env.Of(p.hcp), record: in.Plane.Record.Copy(),
		plane:    *metav1.NewControllerRef(p.hcp, v1alpha1.GroupVersion.WithKind(v1alpha1.Kind)),
		values:   addonplan.ValuesOf(in.Plane, p.hcp.Labels, in.Plane.Record.Workload(kubebin.APIServer).Mirror),
		pods:     pod.Defaults(in.Plane, in.Fleet, in.RunAs),
		lifetime: ptr.Deref(p.hcp.Spec.Certificates.LeafLifetime, metav1.Duration{}).Duration,
	}
	if t.signer, err = credentials.ReadClientSigner(ctx, in.Credentials); err != nil {
		return nil, err
	}
	inputs, err := json.Marshal([]any{t.values, t.pods, t.signer, t.lifetime, t.record.Restores.Layout})
	t.inputs, t.planeWell = sha256.Sum256(inputs), p.well
	return t, err
}

func (t *task) namespace() string { return t.values.Plane.Namespace }

// hostedEngine goes to one apiserver that serves.
func (t *task) hostedEngine(ctx context.Context) (_ component.ClusterEngine, hangUp func(), _ error) {
	engine := component.ClusterEngine{
		FieldManager: fieldManager,
		Inventory:    client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: addonplan.OwnName(t.name)},
	}
	programs, err := t.runtime.Programs(ctx, t.record, reconcile.Cached)
	if err != nil {
		return engine, nil, err
	}
	servers := programs.Servers(t.record.ServerSet())
	i := slices.IndexFunc(servers, observed.Instance.Serves)
	if i < 0 {
		return engine, nil, errors.New("no apiserver is ready")
	}
	config, hangUp, err := t.runtime.Admin(ctx, servers[i])
	if err != nil {
		return engine, nil, err
	}
	config.WarningHandler, config.Timeout = rest.NoWarnings{}, 30*time.Second // discovery takes no context
	if engine.Client, err = client.New(config, client.Options{Scheme: clientgoscheme.Scheme}); err != nil {
		hangUp()
	}
	return engine, hangUp, err
}

// pause is shorter for what has only just begun to change.
func (o outcome) pause() time.Duration {
	return min(max(changing, time.Since(o.unsettled)/4), troubled)
}
