package changelog

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
)

// Timeline is a log, and the backups that its changes can follow.
type Timeline struct {
	Log
	Index Index
	// Bases are oldest first. Problem says why the index cannot be read, if it cannot.
	Bases   []archive.Entry
	Problem error
}

// BasesOf picks a plane's own backups. One that was taken on request may be sealed for other keys, and is never pruned.
func BasesOf(p archive.Plane, backups []archive.Entry) []archive.Entry {
	bases := slices.DeleteFunc(slices.Clone(backups), func(e archive.Entry) bool {
		return e.Problem != "" || !e.Manifest.Plane.Is(p) || !e.Manifest.Scheduled && !e.Manifest.Anchor
	})
	slices.SortFunc(bases, func(a, b archive.Entry) int { return a.Manifest.Time.Compare(b.Manifest.Time) })
	return bases
}

// Find returns the timelines below a location, given the backups there.
func Find(ctx context.Context, below location.Location, access objstore.Access, backups []archive.Entry) (found []Timeline, _ error) {
	store, err := objstore.Open(below, access)
	if err != nil {
		return nil, err
	}
	objects, err := store.List(ctx)
	for _, o := range objects {
		at := below.Join(path.Dir(o.Name))
		if path.Base(o.Name) != indexName || !IsFolder(at) {
			continue
		}
		var t Timeline
		if t.Log, t.Problem = Open(at, access); t.Problem == nil {
			t.Index, t.Problem = t.Log.Index(ctx)
		}
		t.Bases = BasesOf(t.Index.Plane, backups)
		found = append(found, t)
	}
	return found, err
}

// Spans returns the times of an era that a snapshot comes before.
func (t Timeline) Spans(era int) (spans []archive.Span) {
	first := slices.IndexFunc(t.Bases, func(e archive.Entry) bool { return t.Index.Eras[era].Takes(e.Manifest) })
	if first < 0 {
		return nil
	}
	for _, s := range t.Index.Eras[era].Spans {
		if s.From = slices.MaxFunc([]time.Time{s.From, t.Bases[first].Manifest.Time}, time.Time.Compare); !s.Until.Before(s.From) {
			spans = append(spans, s)
		}
	}
	return spans
}

// Restorable returns the spans of all eras, in order.
func (t Timeline) Restorable() (spans []archive.Span) {
	for era := range t.Index.Eras {
		spans = append(spans, t.Spans(era)...)
	}
	return spans
}

// Listed describes the timeline for `shardplane backup list`.
func (t Timeline) Listed() archive.ListedChanges {
	l := archive.ListedChanges{URL: t.Location.String(), Restorable: []archive.Span{}}
	if t.Problem != nil {
		l.Problem = t.Problem.Error()
		return l
	}
	l.Namespace, l.Name, l.Restorable = t.Index.Plane.Namespace, t.Index.Plane.Name, archive.InSeconds(t.Restorable())
	if len(l.Restorable) == 0 {
		l.Problem = "no snapshot comes before its changes"
	}
	return l
}
