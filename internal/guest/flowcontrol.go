package guest

import (
	"context"
	"fmt"
	"slices"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	flowcontrol "k8s.io/client-go/kubernetes/typed/flowcontrol/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/shard"
)

// EventsLevel names the priority level for Events, and the FlowSchema that fills it.
const EventsLevel = "shardplane-events"

// IsolateEvents gives sharded Events a priority level of their own. It writes only what differs.
//
// Routing alone does not isolate: a request to a frozen shard holds its seat for half a minute,
// and a storm of them would take every seat that its sender's other requests need.
func IsolateEvents(ctx context.Context, api flowcontrol.FlowcontrolV1Interface, p *plane.Plane) error {
	routesEvents := func(s shard.Shard) bool {
		return slices.Contains(s.Resources, v1alpha1.ShardResource{Resource: "events"})
	}
	if !slices.ContainsFunc(p.Shards, routesEvents) {
		return nil
	}
	meta := metav1.ObjectMeta{Name: EventsLevel, Labels: map[string]string{"app.kubernetes.io/managed-by": "shardplane"}}
	level := &flowcontrolv1.PriorityLevelConfiguration{ObjectMeta: meta, Spec: eventsLevel()}
	if err := ensure(ctx, api.PriorityLevelConfigurations(), level,
		func(l *flowcontrolv1.PriorityLevelConfiguration) *flowcontrolv1.PriorityLevelConfigurationSpec {
			return &l.Spec
		}); err != nil {
		return fmt.Errorf("PriorityLevelConfiguration %s: %w", EventsLevel, err)
	}
	schema := &flowcontrolv1.FlowSchema{ObjectMeta: meta, Spec: eventsSchema()}
	if err := ensure(ctx, api.FlowSchemas(), schema,
		func(s *flowcontrolv1.FlowSchema) *flowcontrolv1.FlowSchemaSpec { return &s.Spec }); err != nil {
		return fmt.Errorf("FlowSchema %s: %w", EventsLevel, err)
	}
	return nil
}

func eventsLevel() flowcontrolv1.PriorityLevelConfigurationSpec {
	return flowcontrolv1.PriorityLevelConfigurationSpec{
		Type: flowcontrolv1.PriorityLevelEnablementLimited,
		Limited: &flowcontrolv1.LimitedPriorityLevelConfiguration{
			NominalConcurrencyShares: new(int32(10)),
			LendablePercent:          new(int32(0)),
			// Stuck requests look like demand, so the level would borrow every seat that it could.
			BorrowingLimitPercent: new(int32(0)),
			LimitResponse: flowcontrolv1.LimitResponse{
				Type:    flowcontrolv1.LimitResponseTypeQueue,
				Queuing: &flowcontrolv1.QueuingConfiguration{Queues: 64, HandSize: 6, QueueLengthLimit: 50},
			},
		},
	}
}

func eventsSchema() flowcontrolv1.FlowSchemaSpec {
	return flowcontrolv1.FlowSchemaSpec{
		PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: EventsLevel},
		// After the exempt schemas, and before every other that Kubernetes ships.
		MatchingPrecedence:  50,
		DistinguisherMethod: &flowcontrolv1.FlowDistinguisherMethod{Type: flowcontrolv1.FlowDistinguisherMethodByUserType},
		Rules: []flowcontrolv1.PolicyRulesWithSubjects{{
			Subjects: []flowcontrolv1.Subject{{Kind: flowcontrolv1.SubjectKindGroup, Group: &flowcontrolv1.GroupSubject{Name: "system:authenticated"}}},
			ResourceRules: []flowcontrolv1.ResourcePolicyRule{{
				Verbs:        []string{flowcontrolv1.VerbAll},
				APIGroups:    []string{"", "events.k8s.io"},
				Resources:    []string{"events"},
				ClusterScope: true,
				Namespaces:   []string{flowcontrolv1.NamespaceEvery},
			}},
		}},
	}
}

type resource[T metav1.Object] interface {
	Get(ctx context.Context, name string, opts metav1.GetOptions) (T, error)
	Create(ctx context.Context, object T, opts metav1.CreateOptions) (T, error)
	Update(ctx context.Context, object T, opts metav1.UpdateOptions) (T, error)
}

func ensure[T metav1.Object, Spec any](ctx context.Context, api resource[T], want T, spec func(T) *Spec) error {
	have, err := api.Get(ctx, want.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = api.Create(ctx, want, metav1.CreateOptions{})
	case err == nil && !equality.Semantic.DeepEqual(spec(have), spec(want)):
		*spec(have) = *spec(want)
		_, err = api.Update(ctx, have, metav1.UpdateOptions{})
	}
	return err
}
