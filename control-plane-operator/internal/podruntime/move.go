package podruntime

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/mover"
	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/support/shard"
)

// Route points the apiservers' Service.
func (r Runtime) Route(ctx context.Context, rec *record.Record) error {
	return servers.Point(ctx, r.Client, r.namespace, rec.ServerSet())
}

// Router asks the pod.
func (r Runtime) Router(ctx context.Context, server observed.Instance) (router.Status, error) {
	return r.Dial.Router(ctx, client.ObjectKey{Namespace: r.namespace, Name: server.Name})
}

// hurriedAnnotation is changed because kubelet then updates the pod's volumes at once, and not within a minute.
const hurriedAnnotation = "shardplane.io/hurried"

// Hurry changes the pod, at most every other second.
func (r Runtime) Hurry(ctx context.Context, server observed.Instance) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: server.Name}}
	patch := client.MergeFrom(pod.DeepCopy())
	pod.Annotations = map[string]string{hurriedAnnotation: time.Now().UTC().Truncate(2 * time.Second).Format(time.RFC3339)}
	return client.IgnoreNotFound(r.Client.Patch(ctx, pod, patch))
}

// StopServers takes a pod for gone only once it has left the API, which on a node that is out of
// reach it does not.
func (r Runtime) StopServers(ctx context.Context, m *record.Move) (left string, _ error) {
	set := m.ServerSet()
	owner, err := servers.Owner(ctx, r.Live, r.namespace, set)
	if err != nil {
		return "", err
	}
	pods, err := servers.Dismiss(ctx, r.Client, r.Live, r.namespace, set)
	if len(pods) > 0 {
		return fmt.Sprintf("pod %s on node %s", pods[0].Name, pods[0].Spec.NodeName), err
	}
	if err == nil && owner == "" {
		// Those that have ended have no owner left to take them along.
		err = r.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(r.namespace), servers.Selector(set))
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
