package podruntime

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/mover"
	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Route points the apiservers' Service.
func (r Runtime) Route(ctx context.Context, rec *record.Record) error {
	return servers.Point(ctx, r.Client, r.namespace, rec.Layout)
}

// StopServers takes a pod for gone only once it has left the API, which on a node that is out of
// reach it does not.
func (r Runtime) StopServers(ctx context.Context, m *record.Move) (left string, _ error) {
	layout := m.Other.Number
	owner, err := servers.Owner(ctx, r.Live, r.namespace, layout)
	if err != nil {
		return "", err
	}
	pods, err := servers.Dismiss(ctx, r.Client, r.Live, r.namespace, layout)
	if len(pods) > 0 {
		return fmt.Sprintf("pod %s on node %s", pods[0].Name, pods[0].Spec.NodeName), err
	}
	if err == nil && owner == "" {
		// Those that have ended have no owner left to take them along.
		err = r.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(r.namespace), servers.Selector(layout))
	}
	return owner, err
}

// Discard deletes what pruning spares.
func (r Runtime) Discard(ctx context.Context, shards []shard.Shard) (left string, _ error) {
	for _, s := range shards {
		w, err := ReadWorkload(ctx, r.Live, r.namespace, s.Widest())
		if err != nil {
			return "", err
		}
		var objects []client.Object
		if w.Set != nil {
			objects = append(objects, w.Set)
		}
		for i, claim := range w.Claims {
			if claim != nil && w.Set == nil {
				objects = append(objects, claim)
			}
			if pod := w.Pods[i]; pod != nil {
				left = "pod " + pod.Name
			}
		}
		for _, o := range objects {
			if left = cmp.Or(left, o.GetName()); o.GetDeletionTimestamp() != nil {
				continue
			}
			if err := r.Client.Delete(ctx, o, client.Preconditions{UID: new(o.GetUID())}); client.IgnoreNotFound(err) != nil {
				return "", fmt.Errorf("delete %s: %w", o.GetName(), err)
			}
		}
	}
	var movers corev1.PodList
	err := r.Live.List(ctx, &movers, client.InNamespace(r.namespace), client.MatchingLabels{"app": mover.Name})
	for _, pod := range movers.Items {
		left = cmp.Or(left, "pod "+pod.Name)
	}
	return left, err
}
