package simulation

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
)

// keys are the result of one real sync, which takes longer than most whole sequences. So they are kept
// until something that they depend on changes, and all sequences begin with the same.
type keys struct {
	reconcile.Keys
	// They are for these.
	rotations []record.Rotation
	layout    record.Stage
	serial    int

	digests sync.Map
}

func (k *keys) digest(workload string, items func() []credentials.Item) string {
	if known, ok := k.digests.Load(workload); ok {
		return known.(string)
	}
	sum := sha256.New()
	for _, item := range items() {
		_, _ = fmt.Fprintf(sum, "%s", k.Set.AtStart(item))
	}
	digest := fmt.Sprintf("%.4x", sum.Sum(nil))
	k.digests.Store(workload, digest)
	return digest
}

func (a *applier) Keys(ctx context.Context, p *plane.Plane) (reconcile.Keys, error) {
	rec := p.Record
	if k := a.synced; k == nil || k.layout != rec.Stage() || k.serial != rec.Keyring || !slices.Equal(k.rotations, rec.Trust.Rotations) {
		k, err := syncKeys(ctx, secrets{a.process}, p, a.pass.Now)
		if err != nil {
			return reconcile.Keys{}, err
		}
		a.synced = k
	}
	a.keys = a.synced
	return a.keys.Keys, nil
}

func syncKeys(ctx context.Context, store credentials.Store, p *plane.Plane, now time.Time) (*keys, error) {
	synced, err := reconcile.SyncKeys(ctx, serverconfig.Stores{Cached: store, Live: store}, p, func() (*credentials.State, error) {
		return credentials.Sync(ctx, store, p, plane.APIServerURL(p.Namespace), now)
	})
	rec := p.Record
	return &keys{Keys: synced, rotations: slices.Clone(rec.Trust.Rotations), layout: rec.Stage(), serial: rec.Keyring}, err
}

// files is a credentials.Store.
type files map[string]credentials.Files

func (f files) Get(_ context.Context, item credentials.Item) (credentials.Files, error) {
	return maps.Clone(f[item.Name]), nil
}

func (files) Foreign(context.Context, credentials.Item) (credentials.Files, error) { return nil, nil }

func (f files) Create(ctx context.Context, item credentials.Item, contents credentials.Files) error {
	return f.Update(ctx, item, contents)
}

func (f files) Update(_ context.Context, item credentials.Item, contents credentials.Files) error {
	f[item.Name] = contents
	return nil
}

func (f files) Delete(_ context.Context, item credentials.Item) error {
	delete(f, item.Name)
	return nil
}

// secrets is the world's store, before each write to which the process may die.
type secrets struct{ *process }

func (s secrets) Get(ctx context.Context, item credentials.Item) (credentials.Files, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return s.files.Get(ctx, item)
}

func (s secrets) Foreign(ctx context.Context, item credentials.Item) (credentials.Files, error) {
	return s.files.Foreign(ctx, item)
}

func (s secrets) Create(ctx context.Context, item credentials.Item, contents credentials.Files) error {
	return s.Update(ctx, item, contents)
}

func (s secrets) Update(ctx context.Context, item credentials.Item, contents credentials.Files) error {
	return s.write(ctx, item, func() error { return s.files.Update(ctx, item, contents) })
}

func (s secrets) Delete(ctx context.Context, item credentials.Item) error {
	return s.write(ctx, item, func() error { return s.files.Delete(ctx, item) })
}

func (s secrets) write(ctx context.Context, item credentials.Item, change func() error) error {
	if err := s.call(ctx, "write a key", item.Name); err != nil {
		return err
	}
	s.synced = nil
	s.writes++
	s.wake()
	return cmp.Or(change(), s.reply())
}
