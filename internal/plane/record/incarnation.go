package record

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"
)

// revisionMargin parts a new history from the highest revision known in any earlier one.
const revisionMargin = 1_000_000_000

// Incarnation is one history of a shard.
type Incarnation struct {
	// Token gives the cluster and its members their IDs, which keeps earlier histories out.
	Token string `json:"token"`
	// StartRevision lies above every revision that a client can hold, so watchers list again.
	StartRevision int64     `json:"startRevision"`
	Since         time.Time `json:"since"`
}

func newIncarnation(highestKnown int64, now time.Time) Incarnation {
	return Incarnation{
		Token:         rand.Text(),
		StartRevision: max(now.UnixMicro(), highestKnown+revisionMargin),
		Since:         now.UTC().Truncate(time.Microsecond),
	}
}

// NextIncarnation returns a new history for a shard whose data is gone.
// The bound grows with time, so two calls on the same record differ.
func (r *Record) NextIncarnation(now time.Time) Incarnation {
	var highest int64
	for _, s := range r.Generations() {
		for _, in := range []Incarnation{s.Incarnation, s.Ordered} {
			if in.Token != "" {
				highest = max(highest, in.Bound(now))
			}
		}
	}
	return newIncarnation(highest, now)
}

// Bound is above every revision of the incarnation so far, because no shard takes a write each microsecond.
func (in Incarnation) Bound(now time.Time) int64 {
	return in.StartRevision + max(0, now.Sub(in.Since).Microseconds())
}

// Above returns the incarnation, raised if need be above a revision that the record did not know of.
func (in Incarnation) Above(revision int64) Incarnation {
	in.StartRevision = max(in.StartRevision, revision+revisionMargin)
	return in
}

// IdentityKey holds a shard's Identity in its etcd. Kubernetes' keys start with a slash, so it
// lies outside any prefix.
const IdentityKey = "shardplane/identity"

// Identity is what a managed etcd says that it is. It is written before the first member starts.
type Identity struct {
	Format     int      `json:"format"`
	Plane      string   `json:"plane"`
	Shard      string   `json:"shard"`
	Generation int      `json:"generation"`
	Kinds      []string `json:"kinds,omitempty"`
	// Layout is the oldest under which it holds all that it should.
	Layout      int         `json:"layout,omitempty"`
	Incarnation Incarnation `json:"incarnation,omitzero"`
}

// Identity returns what the shard's etcd must say, whichever its incarnation.
func (r *Record) Identity(s *Shard) Identity {
	return Identity{Format: format, Plane: r.ID, Shard: s.Name, Generation: s.Generation, Kinds: s.Kinds, Layout: r.Serving(s.Name, s.Generation).Layout}
}

// IdentityInMove is Identity for those who cannot know whether the record's move has been committed.
func (r *Record) IdentityInMove(s *Shard) Identity {
	want := r.Identity(s)
	want.Kinds, want.Layout = nil, r.Moves.Layout
	return want
}

// Check returns an error unless found is the same shard of the same plane, and holds its kinds.
// It may hold more, as it does until the end of a move that takes some away.
func (want Identity) Check(found *Identity) error {
	switch {
	case found == nil:
		return fmt.Errorf("its etcd has no key %s, so it is not the one that was founded for this plane", IdentityKey)
	case found.Plane != want.Plane:
		return fmt.Errorf("its etcd holds the data of plane %s, not %s", found.Plane, want.Plane)
	case found.Shard != want.Shard || found.Generation != want.Generation:
		return fmt.Errorf("its etcd holds generation %d of shard %s, not generation %d of %s",
			found.Generation, found.Shard, want.Generation, want.Shard)
	case slices.ContainsFunc(want.Kinds, func(kind string) bool { return !slices.Contains(found.Kinds, kind) }):
		return fmt.Errorf("its etcd holds the kinds %v, not %v", found.Kinds, want.Kinds)
	case found.Layout > want.Layout:
		return fmt.Errorf("its etcd holds the kinds of layout %d, not those of layout %d", found.Layout, want.Layout)
	}
	return nil
}
