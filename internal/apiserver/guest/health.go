package guest

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/stateful"
)

const (
	// podsInPage bounds the memory of a check, however many nodes there are.
	podsInPage = 200
	// startTime is how long a pod that is not ready counts as starting. After that its node is more likely down.
	startTime = 5 * time.Minute
)

// Health is how the pods of the add-ons and of the relay fare.
type Health struct {
	// Trouble names one pod of each workload that workers cannot run, and why.
	Trouble string
	// Starting is true while a workload that has nodes to run on has yet to show whether it can.
	Starting bool
}

// workload is a DaemonSet or a Deployment, with its counts of pods.
type workload struct {
	client.Object
	selector                *metav1.LabelSelector
	wanted, made, available int32
	// refusal is in a Deployment's conditions. That of a DaemonSet is only in an Event.
	refusal string
}

// Observe reads the hosted cluster. A pod that has no node is no trouble, because that is the tenant's to give.
func Observe(ctx context.Context, admin *rest.Config) (health Health, _ error) {
	api, err := client.New(admin, client.Options{Mapper: checkedKinds()})
	if err != nil {
		return health, err
	}
	workloads, err := listWorkloads(ctx, api)
	if err != nil {
		return health, fmt.Errorf("list the add-ons: %w", err)
	}
	var troubles []string
	for _, w := range workloads {
		found, err := w.health(ctx, api)
		if err != nil {
			return health, fmt.Errorf("list the pods of %s: %w", w.GetName(), err)
		}
		if health.Starting = health.Starting || found.Starting; found.Trouble != "" {
			troubles = append(troubles, found.Trouble)
		}
	}
	health.Trouble = strings.Join(troubles, ". ")
	return health, nil
}

// checkedKinds spares each check the discovery of a tenant's APIs.
func checkedKinds() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(appsv1.SchemeGroupVersion.WithKind("DaemonSet"), meta.RESTScopeNamespace)
	mapper.Add(appsv1.SchemeGroupVersion.WithKind("Deployment"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Pod"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Event"), meta.RESTScopeNamespace)
	return mapper
}

func listWorkloads(ctx context.Context, api client.Reader) (workloads []workload, _ error) {
	ours := []client.ListOption{client.HasLabels{OwnedLabel}, client.Limit(len(AddOns) + 1)}
	var sets appsv1.DaemonSetList
	if err := api.List(ctx, &sets, ours...); err != nil {
		return nil, err
	}
	for _, set := range sets.Items {
		s := set.Status
		workloads = append(workloads, workload{
			Object: &set, selector: set.Spec.Selector,
			wanted: s.DesiredNumberScheduled, made: s.CurrentNumberScheduled, available: s.NumberAvailable,
		})
	}
	var deployments appsv1.DeploymentList
	if err := api.List(ctx, &deployments, ours...); err != nil {
		return nil, err
	}
	for _, d := range deployments.Items {
		s := d.Status
		w := workload{
			Object: &d, selector: d.Spec.Selector,
			wanted: ptr.Deref(d.Spec.Replicas, 1), made: s.Replicas, available: s.AvailableReplicas,
		}
		for _, c := range s.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure {
				w.refusal = c.Message
			}
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
}

func (w workload) health(ctx context.Context, api client.Reader) (Health, error) {
	if w.available >= w.wanted {
		return Health{}, nil
	}
	if w.made < w.wanted {
		if refusal := cmp.Or(w.refusal, stateful.Refusal(ctx, api, w.Object)); refusal != "" {
			return Health{Trouble: fmt.Sprintf("%s has no pod: %s", w.GetName(), refusal)}, nil
		}
	}
	health := Health{Starting: w.made < w.wanted}
	for next := ""; ; {
		var page corev1.PodList
		err := api.List(ctx, &page, client.InNamespace(w.GetNamespace()), client.MatchingLabels(w.selector.MatchLabels), client.Limit(podsInPage), client.Continue(next))
		if err != nil {
			return health, err
		}
		for _, pod := range page.Items {
			if pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil {
				continue
			}
			if trouble := stateful.Trouble(&pod); trouble != "" {
				return Health{Trouble: fmt.Sprintf("%s on node %s %s", w.GetName(), pod.Spec.NodeName, trouble)}, nil
			}
			health.Starting = health.Starting || time.Since(pod.CreationTimestamp.Time) < startTime
		}
		if next = page.Continue; next == "" {
			return health, nil
		}
	}
}
