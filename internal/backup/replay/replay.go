package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Moment is a time that has been found in the store, with all its segments checked.
type Moment struct {
	// Manifest describes the plane then. Base is the backup that it starts from.
	*archive.Manifest
	Base *archive.Backup
	// Pin has another reading choose the same.
	Pin   record.Pin
	chain chain
	// cuts has the last revision of each shard that counts. Those that a move had replaced by then count whole.
	cuts map[changelog.History]int64
}

// Find fetches the segments up to a time.
func (j Job) Find(ctx context.Context, r Request) (m Moment, _ error) {
	j.Step("Reading the changes up to " + r.At.String())
	timelines, err := j.timelines(ctx, r.From)
	if err != nil {
		return m, err
	}
	c, err := choose(timelines, r)
	if err != nil {
		return m, err
	}
	if m.Base, err = archive.Open(ctx, c.base.Location, j.Access); err != nil {
		return m, err
	}
	if m.chain, err = j.fetch(ctx, c, r.At); err != nil {
		return m, err
	}
	last, mark := m.chain.last, m.chain.mark
	m.Pin, m.cuts = record.Pin{Base: m.Base.Digest, First: c.first, Last: last.Number}, map[changelog.History]int64{}
	m.Manifest = &archive.Manifest{Plane: last.Plane, Time: r.At.Time, Digest: archive.Digest(fmt.Append(nil, m.Base.Digest, m.chain.digest, r.At))}
	after := m.chain.before.Revisions
	if r.At.Latest() {
		m.Time, after = last.Marked, mark.Revisions
	}
	for _, t := range last.Tracks {
		if !t.Serves() {
			continue
		}
		s := archive.Shard{Name: t.Name, Kinds: t.Kinds, StartRevision: t.StartRevision, Since: t.Since, Revision: t.Through, After: map[string]int64{}}
		if !r.At.Latest() {
			s.Revision = mark.Revisions[t.Name]
		}
		if maps.Copy(s.After, after); s.Revision != 0 {
			s.Snapshot = new(archive.Part)
		}
		m.Shards, m.cuts[t.History] = append(m.Shards, s), s.Revision
	}
	return m, nil
}

// replayer adds changes to a backup.
type replayer struct {
	Job
	Moment
	// reached is the revision that each shard's changes have come to, from the segment that the snapshot fits on.
	reached map[changelog.History]int64
	// homes has the shards of the moment's layout that are not left out.
	homes []home
	keys  []archive.Keys
}

type home struct {
	keys keyspace.Ranges
	*dbfile.Appender
}

// Replay unpacks the base into the layout of the moment, and adds the changes.
func (j Job) Replay(ctx context.Context, m Moment) (State, error) {
	base, err := j.Backup(ctx, m.Base)
	if err != nil {
		return State{}, err
	}
	r, s := &replayer{Job: j, Moment: m}, State{Manifest: m.Manifest, Databases: map[string]string{}, Replayed: true}
	snapshots, err := r.gather(ctx, base, s.Databases)
	if err == nil {
		j.Step(fmt.Sprintf("Replaying %d segments of changes", len(m.chain.files)))
		err = r.apply(ctx, snapshots)
	}
	for _, h := range r.homes {
		err = errors.Join(err, h.Close())
	}
	if err != nil {
		return s, err
	}
	s.Keys, err = keysFor(ctx, s, base.Keys, r.keys)
	return s, err
}

// gather makes the homes from the base's databases, and deletes those. It returns the revision of each snapshot.
func (r *replayer) gather(ctx context.Context, base State, into map[string]string) (map[changelog.History]int64, error) {
	snapshots, taken := map[changelog.History]int64{}, map[string]int64{}
	for _, s := range base.Shards {
		h := changelog.History{Name: s.Name, StartRevision: s.StartRevision}
		if base.Databases[s.Name] == "" {
			continue
		}
		if err := dbfile.View(base.Databases[s.Name], func(tx *bbolt.Tx) error {
			snapshots[h] = dbfile.Revision(tx)
			return nil
		}); err != nil {
			return nil, err
		}
		// A snapshot is of a moment after its backup began.
		taken[s.Name] = min(snapshots[h], cmp.Or(r.cuts[h], math.MaxInt64))
	}
	layout, prefix := changelog.LayoutOf(r.chain.last.Tracks), r.Plane.KeyPrefix
	for i, s := range r.Shards {
		if s.Snapshot == nil {
			continue
		}
		own := keyspace.Held(layout, s.Name, prefix)
		var sources []dbfile.Source
		for _, from := range base.Shards {
			if both := own.Without(keyspace.Held(base.Layout(), from.Name, prefix).Others()); len(both) > 0 && taken[from.Name] != 0 {
				wanted := func(key []byte) bool { return both.Has(string(key)) }
				// The margin stands in for a lease that ended between that revision and the snapshot.
				sources = append(sources, dbfile.Source{Database: base.Databases[from.Name], Wanted: wanted, At: taken[from.Name], LeaseMargin: 1})
			}
		}
		into[s.Name] = filepath.Join(r.Dir, fmt.Sprintf("replayed-%d.db", i))
		if _, err := dbfile.Merge(ctx, into[s.Name], sources...); err != nil {
			return nil, fmt.Errorf("gather the objects of shard %s: %w", s.Name, err)
		}
		appender, err := dbfile.NewAppender(into[s.Name])
		if err != nil {
			return nil, err
		}
		r.homes = append(r.homes, home{own, appender})
	}
	for _, database := range base.Databases {
		if err := os.Remove(database); err != nil {
			return nil, err
		}
	}
	return snapshots, nil
}

func (r *replayer) apply(ctx context.Context, snapshots map[changelog.History]int64) error {
	var body changelog.Body
	for _, f := range r.chain.files {
		s, err := r.read(f)
		if err = cmp.Or(err, context.Cause(ctx), os.Remove(r.pathOf(f))); err != nil {
			return err
		}
		if r.reached == nil {
			if r.reached = joined(snapshots, s.Tracks); r.reached == nil {
				continue // it is from before a move that the snapshot came after
			}
		}
		if body, err = s.Open(r.Identities, body); errors.Is(err, seal.ErrNoIdentity) || errors.Is(err, seal.ErrWrongIdentity) {
			return fmt.Errorf("segment %s: %w", f, err)
		} else if err != nil {
			return f.Damaged(err)
		}
		if err := r.add(f, s.Header, body); err != nil {
			return err
		}
	}
	if r.reached == nil {
		return r.unconnected(r.chain.files[0])
	}
	return nil
}

// joined returns where each track's changes begin to count, or nil unless the tracks are those of the snapshots.
func joined(snapshots map[changelog.History]int64, tracks []changelog.Track) map[changelog.History]int64 {
	reached := maps.Clone(snapshots)
	for h := range snapshots {
		if !slices.ContainsFunc(tracks, func(t changelog.Track) bool { return t.History == h && t.Serves() }) {
			return nil
		}
	}
	for _, t := range tracks {
		if !t.Serves() {
			reached[t.History] = math.MaxInt64
		}
	}
	return reached
}

func (r *replayer) unconnected(f changelog.File) error {
	return cmp.Or(r.chain.skipped, fmt.Errorf("changes between the snapshot of %s and segment %s are missing; %w", r.Base.Time.Format(time.RFC3339), f, changelog.ErrBroken))
}

func (r *replayer) add(f changelog.File, h changelog.Header, body changelog.Body) error {
	floors, cuts := make([]int64, len(h.Tracks)), make([]int64, len(h.Tracks))
	for i, t := range h.Tracks {
		reached, known := r.reached[t.History]
		if known && t.From > reached {
			return r.unconnected(f)
		}
		cut, serves := r.cuts[t.History]
		if !serves {
			cut = math.MaxInt64
		}
		floors[i], cuts[i], r.reached[t.History] = reached, cut, max(reached, t.Through)
	}
	var failure error
	err := body.Each(len(h.Tracks), func(c changelog.Change) error {
		i := slices.IndexFunc(r.homes, func(h home) bool { return h.keys.Has(string(c.Key)) })
		if i >= 0 && floors[c.Track] < c.ModRevision && c.ModRevision <= cuts[c.Track] {
			failure = r.homes[i].Add(c.KeyValue, c.Deleted, c.LeaseSeconds)
		}
		return failure
	}, func(keys archive.Keys) {
		if h.Time.After(r.Base.Time) {
			r.keys = append(r.keys, keys)
		}
	})
	if err != nil && failure == nil {
		return f.Damaged(err)
	}
	return err
}
