package component

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Engine makes a cluster match plans, for namespaced owners of type O. One engine serves many
// owners at once, but calls for the same owner must not overlap.
type Engine[O client.Object] struct {
	// Client writes, and answers most reads. Its cache may lag and may hold only the objects that
	// carry the plan's labels, but must keep their managedFields.
	Client client.Client
	// Live reads without a cache. It is asked only when something seems to need a write.
	Live client.Reader
	// FieldManager names the engine in server-side apply. It must never change.
	FieldManager string
	// Optional kinds are skipped while their CRD is absent.
	Optional []schema.GroupVersionKind
	// Absent, if set, says whether to skip a kind because the cluster lacks it. It is asked about
	// Optional kinds and about all kinds outside Kubernetes' own groups. Without it the engine
	// asks discovery, and about a missing kind at most twice a minute.
	Absent func(schema.GroupVersionKind) bool

	misses  missedKinds
	settled settled
}

// pass is the state of one call of Apply or Delete.
type pass struct {
	client  client.Client
	live    client.Reader
	manager string
	// owner and namespace are empty for a ClusterEngine.
	owner       metav1.OwnerReference
	namespace   string
	inventoryID objectID
	labels      labels.Set
	optional    optionalKinds
	settled     *settled

	inventory inventory
	changes   []Change
}

// Apply makes the owner's objects match plan, and prunes those that earlier plans left.
//
// An object that fails stops only the workloads that need it, so the report is valid beside an
// error too. A name that is taken by somebody else's object yields an [*OwnershipError].
func (e *Engine[O]) Apply(ctx context.Context, owner O, plan *Plan) (Report, error) {
	p, err := e.begin(owner)
	if err != nil {
		return Report{}, err
	}
	for _, o := range plan.objects {
		if id := idOf(o.object); id.namespace != p.namespace {
			return Report{}, fmt.Errorf("component %s: %s is not in its owner's namespace %s", o.component, id, p.namespace)
		}
	}
	return p.apply(ctx, plan)
}

// Delete removes everything in the owner's inventory, and at last the inventory. It spares only
// PersistentVolumeClaims and objects with [KeepAnnotation]. Call it until it reports them gone.
// Pods are left to the garbage collector, and may still be stopping then.
func (e *Engine[O]) Delete(ctx context.Context, owner O) (gone bool, err error) {
	p, err := e.begin(owner)
	if err != nil {
		return false, err
	}
	return p.deleteAll(ctx)
}

func (e *Engine[O]) begin(owner O) (*pass, error) {
	if e.Client == nil || e.Live == nil || e.FieldManager == "" {
		return nil, errors.New("the engine needs a Client, a Live reader and a FieldManager")
	}
	if owner.GetNamespace() == "" || owner.GetUID() == "" {
		return nil, fmt.Errorf("owner %q must be a namespaced object that was read from the cluster", owner.GetName())
	}
	gvk, err := e.Client.GroupVersionKindFor(owner)
	if err != nil {
		return nil, err
	}
	return &pass{
		client:      e.Client,
		live:        e.Live,
		manager:     e.FieldManager,
		owner:       *metav1.NewControllerRef(owner, gvk),
		namespace:   owner.GetNamespace(),
		inventoryID: objectID{kind: configMapKind, namespace: owner.GetNamespace(), name: inventoryName(owner.GetName(), gvk.Kind)},
		settled:     &e.settled,
		optional:    optionalKinds{kinds: e.Optional, absent: e.Absent, mapper: e.Client.RESTMapper(), misses: &e.misses},
	}, nil
}

func (p *pass) hasOwner() bool { return p.owner.UID != "" }

func (p *pass) report(id objectID, action Action) {
	p.changes = append(p.changes, Change{Kind: id.kind.Kind, Name: id.name, Action: action})
}
