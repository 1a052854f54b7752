package guest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	flowcontrol "k8s.io/client-go/kubernetes/typed/flowcontrol/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/shard"
)

// IsolateShards gives the kinds of each shard priority levels of their own, and deletes those that
// no shard needs any more. It writes only what differs.
//
// Routing alone does not isolate: a request to a frozen shard holds its seat for half a minute,
// and a storm of them would take every seat that requests for other kinds need.
func IsolateShards(ctx context.Context, api flowcontrol.FlowcontrolV1Interface, shards []shard.Shard) error {
	haveLevels, err := api.PriorityLevelConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the priority levels: %w", err)
	}
	haveSchemas, err := api.FlowSchemas().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the FlowSchemas: %w", err)
	}
	levels, schemas := flowControl(shards)
	// kube-apiserver passes over a FlowSchema whose level is missing, so the order does not matter.
	if err := converge(ctx, api.PriorityLevelConfigurations(), haveLevels.Items, levels, levelSpec); err != nil {
		return fmt.Errorf("PriorityLevelConfiguration %w", err)
	}
	if err := converge(ctx, api.FlowSchemas(), haveSchemas.Items, schemas, schemaSpec); err != nil {
		return fmt.Errorf("FlowSchema %w", err)
	}
	return nil
}

func levelSpec(l *flowcontrolv1.PriorityLevelConfiguration) *flowcontrolv1.PriorityLevelConfigurationSpec {
	return &l.Spec
}

func schemaSpec(s *flowcontrolv1.FlowSchema) *flowcontrolv1.FlowSchemaSpec { return &s.Spec }

type pointerTo[T any] interface {
	*T
	metav1.Object
}

type resource[P any] interface {
	Create(ctx context.Context, object P, opts metav1.CreateOptions) (P, error)
	Update(ctx context.Context, object P, opts metav1.UpdateOptions) (P, error)
	Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error
}

// converge makes the wanted objects, and then deletes the rest of ours.
func converge[T, Spec any, P pointerTo[T]](ctx context.Context, api resource[P], have []T, wanted []P, spec func(P) *Spec) error {
	for _, want := range wanted {
		var err error
		switch i := slices.IndexFunc(have, func(o T) bool { return P(&o).GetName() == want.GetName() }); {
		case i < 0:
			_, err = api.Create(ctx, want, metav1.CreateOptions{})
		case !equality.Semantic.DeepEqual(spec(&have[i]), spec(want)):
			*spec(&have[i]) = *spec(want)
			_, err = api.Update(ctx, &have[i], metav1.UpdateOptions{})
		}
		if client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("%s: %w", want.GetName(), err)
		}
	}
	for i := range have {
		name := P(&have[i]).GetName()
		if !ourLevel(P(&have[i])) || slices.ContainsFunc(wanted, func(want P) bool { return want.GetName() == name }) {
			continue
		}
		if err := api.Delete(ctx, name, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func ourLevel(o metav1.Object) bool {
	return strings.HasPrefix(o.GetName(), levelPrefix) && o.GetLabels()[managedByLabel] == fieldManager
}
