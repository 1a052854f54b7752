package tend

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Turns caps how much of one kind of work a fleet does at once.
type Turns struct {
	limit int
	// longest is how long a turn counts, unless it is zero.
	longest time.Duration
	// records is read once, for the turns that an earlier operator gave out, which held finds by name.
	records client.Reader
	held    func(*record.Record) map[string]time.Time

	mu    sync.Mutex
	begun map[client.ObjectKey]time.Time
}

// ReplacementTurns are for stranded members, by shard, so that a lost zone starts no stampede of new
// volumes and full copies. One that cannot end, as for want of a node, does not hold up the fleet.
func ReplacementTurns(limit int, records client.Reader) *Turns {
	return &Turns{limit: limit, longest: turnLimit, records: records, held: func(rec *record.Record) map[string]time.Time {
		held := map[string]time.Time{}
		for _, s := range rec.Shards {
			if s.Replacing.Stranded {
				held[s.Name] = s.Replacing.Since
			}
		}
		return held
	}}
}

const turnLimit = 15 * time.Minute

// MoveTurns last from a move's check to its verdict. They have no name within a namespace.
func MoveTurns(limit int, records client.Reader) *Turns {
	return &Turns{limit: limit, records: records, held: func(rec *record.Record) map[string]time.Time {
		if !rec.Move.Undecided() || rec.Move.Restore {
			return nil
		}
		return map[string]time.Time{"": rec.Move.Began}
	}}
}

// BackupTurns keep a fleet from backing up all at once after an outage. A slow one does not hold up the rest.
func BackupTurns(limit int, records client.Reader) *Turns {
	return &Turns{limit: limit, longest: turnLimit, records: records, held: func(rec *record.Record) map[string]time.Time {
		if rec.Backups.Running == nil {
			return nil
		}
		return map[string]time.Time{"": rec.Backups.Running.Since}
	}}
}

// Full reports whether another would have to wait.
func (r *Turns) Full(ctx context.Context, now time.Time) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.full(ctx, now)
}

// Enter gives a turn, if one is free.
func (r *Turns) Enter(ctx context.Context, key client.ObjectKey, now time.Time) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if full, err := r.full(ctx, now); err != nil || full {
		return false, err
	}
	r.begun[key] = now
	return true, nil
}

// Leave ends a turn, if there is one.
func (r *Turns) Leave(key client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.begun, key)
}

func (r *Turns) full(ctx context.Context, now time.Time) (bool, error) {
	if r.begun == nil {
		ours, err := Namespaces(ctx, r.records)
		if err != nil {
			return false, err
		}
		begun := map[client.ObjectKey]time.Time{}
		if err := kubestore.EachRecord(ctx, r.records, func(namespace string, rec *record.Record) {
			for name, since := range r.held(rec) {
				if ours.Has(namespace) { // nothing would end the turn of another operator's plane
					begun[client.ObjectKey{Namespace: namespace, Name: name}] = since
				}
			}
		}); err != nil {
			return false, err
		}
		r.begun = begun
	}
	maps.DeleteFunc(r.begun, func(_ client.ObjectKey, since time.Time) bool { return r.longest > 0 && now.Sub(since) > r.longest })
	return len(r.begun) >= r.limit, nil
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
