package podruntime

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
)

// longestHold keeps work that cannot end, as for want of a node, from holding up the fleet.
const longestHold = 15 * time.Minute

// Replacements caps those of stranded members, so that a lost zone starts no stampede of new volumes and full copies.
func Replacements(limit int, cache client.Reader) *jobs.Semaphore {
	return semaphore(limit, longestHold, cache, func(rec *record.Record, hold func(string, time.Time)) {
		for _, s := range rec.Shards {
			if s.Replacing.Stranded {
				hold(s.Name, s.Replacing.Since)
			}
		}
	})
}

// Moves caps them from their check to their verdict.
func Moves(limit int, cache client.Reader) *jobs.Semaphore {
	return semaphore(limit, 0, cache, func(rec *record.Record, hold func(string, time.Time)) {
		if rec.Move.Undecided() && !rec.Move.Restore {
			hold("", rec.Move.Began)
		}
	})
}

// Backups keeps a fleet from backing up all at once after an outage.
func Backups(limit int, cache client.Reader) *jobs.Semaphore {
	return semaphore(limit, longestHold, cache, func(rec *record.Record, hold func(string, time.Time)) {
		if run := rec.Backups.Running; run != nil {
			hold("", run.Since)
		}
	})
}

// holdings calls hold for each piece of one kind of work that a record has under way.
type holdings func(rec *record.Record, hold func(name string, since time.Time))

func semaphore(limit int, longest time.Duration, cache client.Reader, each holdings) *jobs.Semaphore {
	recorded := func(ctx context.Context) (map[jobs.Key]time.Time, error) {
		ours, err := Namespaces(ctx, cache)
		if err != nil {
			return nil, err
		}
		holders := map[jobs.Key]time.Time{}
		return holders, kubestore.EachRecord(ctx, cache, func(namespace string, rec *record.Record) {
			if ours.Has(namespace) { // nothing would release another operator's plane
				each(rec, func(name string, since time.Time) { holders[jobs.Key{Namespace: namespace, Name: name}] = since })
			}
		})
	}
	return &jobs.Semaphore{Limit: limit, Longest: longest, Recorded: recorded}
}

// Namespaces returns those in which the cache has a plane.
func Namespaces(ctx context.Context, cache client.Reader) (sets.Set[string], error) {
	var planes v1alpha1.HostedControlPlaneList
	err := cache.List(ctx, &planes, client.UnsafeDisableDeepCopy)
	namespaces := sets.New[string]()
	for i := range planes.Items {
		namespaces.Insert(planes.Items[i].Namespace)
	}
	return namespaces, err
}
