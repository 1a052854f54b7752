package tend

import (
	"context"
	"maps"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/kubestore"
	"github.com/shardplane/shardplane/internal/record"
)

// turnLimit is how long a replacement counts. One that cannot end, as for want of a node, must not
// hold up the fleet.
const turnLimit = 15 * time.Minute

// Replacements caps how many stranded members a fleet replaces at once, so that a lost zone starts
// no stampede of new volumes and full copies.
type Replacements struct {
	Limit int
	// Records is read once, for the replacements that an earlier operator began.
	Records client.Reader

	mu    sync.Mutex
	begun map[client.ObjectKey]time.Time // by namespace and shard
}

// Full reports whether another would have to wait.
func (r *Replacements) Full(ctx context.Context, now time.Time) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.full(ctx, now)
}

// Enter gives a shard its turn, if one is free.
func (r *Replacements) Enter(ctx context.Context, shard client.ObjectKey, now time.Time) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if full, err := r.full(ctx, now); err != nil || full {
		return false, err
	}
	r.begun[shard] = now
	return true, nil
}

// Leave ends a shard's turn, if it has one.
func (r *Replacements) Leave(shard client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.begun, shard)
}

func (r *Replacements) full(ctx context.Context, now time.Time) (bool, error) {
	if r.begun == nil {
		begun := map[client.ObjectKey]time.Time{}
		if err := kubestore.EachRecord(ctx, r.Records, func(namespace string, rec *record.Record) {
			for _, s := range rec.Shards {
				if s.Replacing.Stranded {
					begun[client.ObjectKey{Namespace: namespace, Name: s.Name}] = s.Replacing.Since
				}
			}
		}); err != nil {
			return false, err
		}
		r.begun = begun
	}
	maps.DeleteFunc(r.begun, func(_ client.ObjectKey, since time.Time) bool { return now.Sub(since) > turnLimit })
	return len(r.begun) >= r.Limit, nil
}
