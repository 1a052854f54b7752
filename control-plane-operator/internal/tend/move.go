package tend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/mover"
	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/jobs"
	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/support/stateful"
)

// Move is the move.Host of a plane in pods. Its Plane's record must be one whose objects have been
// applied: no later pass then makes again what a step deletes.
type Move struct {
	*Env
	Plane      *plane.Plane
	Generation int64
	// Credentials are the plane's, and Unsettled what keeps a move from beginning.
	Credentials credentials.Getter
	Unsettled   string
}

// Advance is the job that takes the plane's move a step further.
func (m Move) Advance(ctx context.Context, previous move.Report) (move.Report, time.Duration) {
	if _, err := m.load(ctx); err != nil {
		return previous, whileChanging
	}
	report, err := move.Advance(ctx, m.Plane, m.Generation, m)
	switch {
	case m.Plane.Record.Move == nil:
		return report, whileFailing
	case err != nil:
		return report, whileChanging
	}
	return report, time.Second
}

// Halt returns the job for a move whose plane's spec is not acted on.
func (m Move) Halt(why string) jobs.Job[move.Report] {
	return func(ctx context.Context, _ move.Report) (report move.Report, _ time.Duration) {
		rec, err := m.load(ctx)
		if err != nil {
			return report, whileChanging
		}
		if rec.Move.Committed {
			// A restore has no mover, and the pass that would have switched the Service applies nothing.
			err = servers.Point(ctx, m.Client, m.Plane.Namespace, rec.Layout)
		}
		if err = errors.Join(err, move.Halt(ctx, rec.Record, why, m)); err != nil {
			report.Waiting = err.Error()
		} else if rec.Move.Committed && rec.Move.Controllers == "" {
			return report, 0
		}
		return report, whileChanging
	}
}

func (m Move) store() kubestore.Store {
	return kubestore.Store{Namespace: m.Plane.Namespace, Client: m.Client, Live: m.Live, Uncached: true}
}

func (m Move) load(ctx context.Context) (*kubestore.Record, error) {
	rec, err := m.store().LoadRecord(ctx)
	if was := m.Plane.Record; err == nil && (rec == nil || rec.Restored() || rec.Owner != was.Owner || rec.ID != was.ID || rec.Stage() != was.Stage()) {
		return nil, move.ErrStale
	}
	return rec, err
}

// Store is the plane's namespace.
func (m Move) Store() credentials.Store { return m.store() }

// Cluster reaches a generation's pods.
func (m Move) Cluster(s shard.Shard) (etcdcluster.Cluster, error) {
	return m.Dial.Cluster(context.Background(), m.Credentials, s, m.Plane.Namespace)
}

// Busy also counts the fleet's other moves.
func (m Move) Busy(ctx context.Context) (string, error) {
	if full, err := m.Moves.Full(ctx, time.Now()); err != nil || full {
		return "as many planes are moving as the operator's --max-moves allows", err
	}
	return m.Unsettled, nil
}

// Update takes the plane's turn with a move's first step, and gives it back with the verdict.
func (m Move) Update(ctx context.Context, change func(*record.Record)) error {
	rec, err := m.load(ctx)
	if err != nil {
		return err
	}
	turn, begins := client.ObjectKey{Namespace: m.Plane.Namespace}, rec.Move == nil
	if begins {
		if entered, err := m.Moves.Enter(ctx, turn, time.Now()); err != nil || !entered {
			return cmp.Or(err, move.ErrStale)
		}
	}
	change(rec.Record)
	if err = m.store().SaveRecord(ctx, rec); err == nil && !rec.Move.Undecided() || err != nil && begins {
		m.Moves.Leave(turn)
	}
	if apierrors.IsConflict(err) {
		return move.ErrStale
	}
	return err
}

// StopServers takes a pod for gone only once it has left the API, which on a node that is out of
// reach it does not.
func (m Move) StopServers(ctx context.Context, layout int) (left string, _ error) {
	owner, err := servers.Owner(ctx, m.Live, m.Plane.Namespace, layout)
	if err != nil {
		return "", err
	}
	pods, err := servers.Dismiss(ctx, m.Client, m.Live, m.Plane.Namespace, layout)
	if len(pods) > 0 {
		return fmt.Sprintf("pod %s on node %s", pods[0].Name, pods[0].Spec.NodeName), err
	}
	if err == nil && owner == "" {
		// Those that have ended have no owner left to take them along.
		err = m.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(m.Plane.Namespace), servers.Selector(layout))
	}
	return owner, err
}

// Unready goes by the pods, because the Service may be another layout's.
func (m Move) Unready(ctx context.Context, layout int) (string, error) {
	pods, err := servers.Pods(ctx, m.Live, m.Plane.Namespace, layout)
	if err != nil || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return ready(&pod) }) {
		return "", err
	}
	if len(pods) == 0 {
		return servers.Deployment(layout) + " has no pod", nil
	}
	return pods[0].Name + " " + cmp.Or(stateful.Trouble(&pods[0]), "is not ready"), nil
}

// Discard deletes what pruning spares.
func (m Move) Discard(ctx context.Context, shards []shard.Shard) (left string, _ error) {
	for _, s := range shards {
		w, err := ReadWorkload(ctx, m.Live, m.Plane.Namespace, s.Widest())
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
			if err := m.Client.Delete(ctx, o, client.Preconditions{UID: new(o.GetUID())}); client.IgnoreNotFound(err) != nil {
				return "", fmt.Errorf("delete %s: %w", o.GetName(), err)
			}
		}
	}
	var movers corev1.PodList
	err := m.Live.List(ctx, &movers, client.InNamespace(m.Plane.Namespace), client.MatchingLabels{"app": mover.Name})
	for _, pod := range movers.Items {
		left = cmp.Or(left, "pod "+pod.Name)
	}
	return left, err
}
