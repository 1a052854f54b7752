package component

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ClusterEngine is [Engine] for objects of any kind, in any namespace or in none.
//
// They have no owner, so only the plan's labels tell them from those of others. It never deletes a
// Namespace, a CRD or a volume, each of which would take data with it.
type ClusterEngine struct {
	// Client must read without a cache.
	Client       client.Client
	FieldManager string
	// Inventory names the ConfigMap that lists the objects. Calls for one inventory must not overlap.
	Inventory client.ObjectKey
}

// Apply is as [Engine.Apply].
func (e ClusterEngine) Apply(ctx context.Context, plan *Plan) (Report, error) {
	if len(plan.labels) == 0 {
		return Report{}, errors.New("the plan has no labels to know its objects by")
	}
	return e.begin().apply(ctx, plan)
}

// Delete is as [Engine.Delete].
func (e ClusterEngine) Delete(ctx context.Context) (gone bool, err error) {
	return e.begin().deleteAll(ctx)
}

func (e ClusterEngine) begin() *pass {
	return &pass{
		client: e.Client, live: e.Client, manager: e.FieldManager, settled: &settled{},
		inventoryID: objectID{kind: configMapKind, namespace: e.Inventory.Namespace, name: e.Inventory.Name},
	}
}
