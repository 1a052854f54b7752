package changelog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/backup/archive"
)

const (
	// MaxMarkGap is the longest time between two marks in which a restore may fall, unless nothing was written.
	MaxMarkGap = 4 * time.Second
	// maxSpans bounds an era's, whose shortest are forgotten first.
	maxSpans = 1000
)

// Index says which segments count, and which times they cover. Its methods are pure, and share no change.
type Index struct {
	Plane archive.Plane `json:"plane"`
	// Last is the number of the last segment. Tracks, Layout and Mark are where it ends.
	Last   int64   `json:"last"`
	Tracks []Track `json:"tracks"`
	Layout int     `json:"layout"`
	Mark   Mark    `json:"mark"`
	Runs   []Run   `json:"runs"`
	Eras   []Era   `json:"eras"`
}

// Run is the segments that one recorder has written, up to the next one's First.
type Run struct {
	ID    string    `json:"id"`
	First int64     `json:"first"`
	Since time.Time `json:"since"`
}

// Era is segments between which no change is missing, up to the next one's First.
type Era struct {
	First int64 `json:"first"`
	// Since is when it began, and Revisions where each shard did.
	Since     time.Time        `json:"since"`
	Revisions map[string]int64 `json:"revisions,omitempty"`
	Spans     []archive.Span   `json:"spans,omitempty"`
}

// Takes reports whether a backup is of the era, or of a later one. It does not go by clocks alone.
func (e Era) Takes(m *archive.Manifest) bool {
	earlier := func(s archive.Shard) bool { return s.Snapshot != nil && s.Revision < e.Revisions[s.Name] }
	return !m.Time.Before(e.Since) && !slices.ContainsFunc(m.Shards, earlier)
}

// RunOf returns the run whose segment of that number counts.
func (x Index) RunOf(number int64) string {
	for _, r := range slices.Backward(x.Runs) {
		if r.First <= number {
			return r.ID
		}
	}
	return ""
}

// Counts reports whether a segment is part of the log, and not of a recorder that another has replaced.
func (x Index) Counts(f File) bool { return f.Number <= x.Last && f.Run == x.RunOf(f.Number) }

// LastOf returns the number of an era's last segment.
func (x Index) LastOf(era int) int64 {
	if era+1 < len(x.Eras) {
		return x.Eras[era+1].First - 1
	}
	return x.Last
}

// Anew returns the index with an era that follows a gap.
func (x Index) Anew(since time.Time, tracks []Track) Index {
	era := Era{First: x.Last + 1, Since: since, Revisions: map[string]int64{}}
	for _, t := range tracks {
		era.Revisions[t.Name] = t.From
	}
	x.Eras = slices.DeleteFunc(slices.Clone(x.Eras), func(e Era) bool { return e.First > x.Last })
	x.Eras, x.Mark.Revisions = append(x.Eras, era), nil
	return x
}

// With returns the index with one more segment of its last era. marks has those too that the header spares.
func (x Index) With(h Header, marks []Mark) Index {
	if x.RunOf(h.Number) != h.Run {
		x.Runs = append(slices.Clip(x.Runs), Run{h.Run, h.Number, h.Time})
	}
	x.Plane, x.Last, x.Tracks, x.Eras = h.Plane, h.Number, h.Tracks, slices.Clone(x.Eras)
	era := &x.Eras[len(x.Eras)-1]
	spans := slices.Clone(era.Spans)
	for _, m := range marks {
		if len(spans) > 0 && (m.Time.Sub(x.Mark.Time) <= MaxMarkGap || maps.Equal(m.Revisions, x.Mark.Revisions)) {
			spans[len(spans)-1].Until = m.Time
		} else {
			spans = append(spans, archive.Span{From: m.Time, Until: m.Time})
		}
		x.Mark = m
	}
	for len(spans) > maxSpans {
		shortest := slices.MinFunc(spans[:len(spans)-1], func(a, b archive.Span) int { return cmp.Compare(a.Until.Sub(a.From), b.Until.Sub(b.From)) })
		spans = slices.DeleteFunc(spans, func(s archive.Span) bool { return s == shortest })
	}
	era.Spans = spans
	return x
}

// Without returns the index without the runs and eras that had ended by a time.
func (x Index) Without(before time.Time) Index {
	for len(x.Runs) > 1 && x.Runs[1].Since.Before(before) {
		x.Runs = x.Runs[1:]
	}
	for len(x.Eras) > 1 && x.Eras[1].Since.Before(before) {
		x.Eras = x.Eras[1:]
	}
	return x
}
