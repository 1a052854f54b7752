package stateful

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
)

// maxCauses bounds a message, which a set with many replicas would otherwise flood.
const maxCauses = 6

type target = component.Target[*appsv1.StatefulSet]

// tend does what Kubernetes leaves undone for a set, and adds the causes to the engine's judgement.
func tend(ctx context.Context, t target, health component.Health) (component.Health, error) {
	replicas, err := listReplicas(ctx, t.Client, cmp.Or(t.Found, t.Wanted))
	if err != nil {
		return health, err
	}
	// The pods serve while their set is away, and before a new one has counted them.
	health.Ready = health.Ready || slices.ContainsFunc(replicas, replica.ready)
	switch {
	case t.Found == nil:
		return health, nil
	case t.Found.DeletionTimestamp != nil:
		if !slices.Contains(t.Found.Finalizers, metav1.FinalizerOrphanDependents) {
			return health, nil
		}
		health.Problem = "is being re-created, and waits for the garbage collector to release its pods"
		if !t.Held && slices.ContainsFunc(replicas, func(r replica) bool { return !isFostered(t, r) }) {
			err = foster(ctx, t, t.Found, replicas) // a pod that was made at the last moment
		}
		return health, err
	}

	if t.Current && !t.Held {
		err = advance(ctx, t, replicas)
	}
	claims, claimErr := tendClaims(ctx, t, replicas)
	causes := slices.Concat(claims, podProblems(t.Found, replicas))
	if name := overduePod(t.Found, replicas); name != "" {
		causes = append(causes, "Pod/"+name+" "+whyAbsent(ctx, t.Live, t.Found, replicas))
	}
	if len(causes) > maxCauses {
		causes = append(causes[:maxCauses], fmt.Sprintf("and %d more", len(causes)-maxCauses))
	}
	if len(causes) > 0 {
		health.Problem = cmp.Or(health.Problem, "is not settled") + ": " + strings.Join(causes, "; ")
	}
	return health, errors.Join(err, claimErr)
}

// advance ends a re-creation and frees a stuck rollout. The cache only suggests that there is work.
func advance(ctx context.Context, t target, cached []replica) error {
	adopted := func(r replica) bool { return isFostered(t, r) && metav1.IsControlledBy(r, t.Found) }
	if _, stuck := nextRestart(t.Found, cached); !stuck && !slices.ContainsFunc(cached, adopted) {
		return nil
	}
	set := &appsv1.StatefulSet{}
	if err := t.Live.Get(ctx, client.ObjectKeyFromObject(t.Found), set); err != nil {
		return client.IgnoreNotFound(err)
	}
	if set.UID != t.Found.UID || set.Generation != t.Found.Generation || set.DeletionTimestamp != nil {
		return nil
	}
	replicas, err := listReplicas(ctx, t.Live, set)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(replicas, adopted) {
		// The changes to the pods bring the next pass.
		return unfoster(ctx, t, set, replicas)
	}
	r, stuck := nextRestart(set, replicas)
	if !stuck || !metav1.IsControlledBy(r, set) {
		return nil
	}
	// Like the controller's own restarts, this is no eviction: a budget would shield a broken pod.
	return ignoreStale(keeperFor(t).delete(ctx, "Pod", r.Pod))
}
