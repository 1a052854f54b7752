package recorder

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/backup/changelog"
)

const (
	// segmentBytes is the size at which a segment does not wait for the interval.
	segmentBytes = 4 << 20
	// maxMarks bounds those that wait for their changes.
	maxMarks = 10_000
)

// openSegment is the one that is being filled.
type openSegment struct {
	body changelog.Body
	// marks may be ahead of the changes.
	marks []changelog.Mark
}

// await drops a mark that is not after the last, as when the clock has been set back.
func (o *openSegment) await(m changelog.Mark, sealed time.Time) {
	if len(o.marks) > 0 {
		sealed = o.marks[len(o.marks)-1].Time
	}
	if m.Time.After(sealed) && len(o.marks) < maxMarks {
		o.marks = append(o.marks, m)
	}
}

func (s *session) tracks() (tracks []changelog.Track) {
	for _, f := range s.followers {
		tracks = append(tracks, f.track)
	}
	return tracks
}

// reached reports whether all changes up to a mark have been taken.
func (s *session) reached(m changelog.Mark) bool {
	return !slices.ContainsFunc(s.followers, func(f *follower) bool {
		if !f.track.Serves() {
			return f.track.Through < f.track.Until
		}
		return f.track.Through < m.Revisions[f.track.Name]
	})
}

// seal spools the open segment, and opens the next.
func (s *session) seal() error {
	ready := 0
	for i, m := range s.open.marks {
		// An optional shard may never reach a mark, and is then missing from later ones.
		if s.reached(m) && !m.Time.After(s.vouched) {
			ready = i + 1
		}
	}
	marks := slices.DeleteFunc(slices.Clone(s.open.marks[:ready]), func(m changelog.Mark) bool { return !s.reached(m) })
	h := changelog.Header{Run: s.run, Number: s.index.Last + 1, Time: time.Now().UTC(), Plane: s.plane, Tracks: s.tracks()}
	h.Marks = slices.CompactFunc(slices.Clone(marks), func(a, b changelog.Mark) bool { return maps.Equal(a.Revisions, b.Revisions) })
	index := s.index.With(h, marks).Without(s.status.horizon())
	h.Marked = index.Mark.Time
	segment, err := changelog.Encode(h, s.open.body, s.recipients)
	if err != nil {
		return fmt.Errorf("seal a segment: %w", err)
	}
	if err := s.spool.add(changelog.FileOf(h), segment, index); err != nil {
		return err
	}
	s.index, s.open = index, openSegment{s.open.body[:0], slices.Delete(s.open.marks, 0, ready)}
	for _, f := range s.followers {
		f.track.From = f.track.Through
	}
	s.dropReplaced()
	return nil
}
