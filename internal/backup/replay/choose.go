package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Request names a time in a plane's folder of backups.
type Request struct {
	From location.Location
	At   record.RestoreTime
	// Own, if set, is the plane that wins over others of its name.
	Own *archive.Plane
	// Pinned, if set, is what an earlier reading has chosen.
	Pinned *record.Pin
}

// choice is the snapshot and the segments that lead to a time.
type choice struct {
	changelog.Timeline
	base archive.Entry
	// first and last bound the numbers of the segments.
	first, last int64
}

// timelines takes a plane's folder, or the folder of one plane's changes in it.
func (j Job) timelines(ctx context.Context, from location.Location) ([]changelog.Timeline, error) {
	folder := from
	if changelog.IsFolder(from) {
		folder = from.Parent()
	}
	backups, err := archive.List(ctx, folder, j.Access)
	if err != nil {
		return nil, err
	}
	found, err := changelog.Find(ctx, folder, j.Access, backups)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(t changelog.Timeline) bool { return t.Location != from && t.Location.Parent() != from })
	if len(found) == 0 {
		return nil, errors.New("no changes are stored there; a time needs the folder TO/NAMESPACE/NAME of a plane with spec.backups.continuous, and `shardplane backup list URL` finds those")
	}
	for _, t := range found {
		err = errors.Join(err, t.Problem)
	}
	return found, err
}

// choose is pure.
func choose(all []changelog.Timeline, r Request) (c choice, _ error) {
	if pin := r.Pinned; pin != nil {
		for _, t := range all {
			base := slices.IndexFunc(t.Bases, func(e archive.Entry) bool { return e.Manifest.Digest == pin.Base })
			if base >= 0 {
				return choice{t, t.Bases[base], pin.First, pin.Last}, nil
			}
		}
		return c, errors.New("the snapshot that the restore began with is gone; begin anew")
	}
	covering, err := covering(all, r.At)
	if err != nil {
		return c, err
	}
	own := slices.IndexFunc(covering, func(t changelog.Timeline) bool { return r.Own != nil && t.Index.Plane.Is(*r.Own) })
	if own < 0 && len(covering) > 1 {
		var urls []string
		for _, t := range covering {
			urls = append(urls, t.Location.Redacted())
		}
		return c, fmt.Errorf("%d planes of that name ran at that time; give the URL of one: %s", len(urls), strings.Join(urls, ", "))
	}
	c.Timeline = covering[max(own, 0)]
	for era := range c.Index.Eras {
		spans := c.Spans(era)
		if len(spans) == 0 || !r.At.Latest() && !covers(spans, r.At.Time) {
			continue
		}
		c.first, c.last = c.Index.Eras[era].First, c.Index.LastOf(era)
		until := spans[len(spans)-1].Until
		if !r.At.Latest() {
			until = r.At.Time
		}
		for _, e := range c.Bases {
			if c.Index.Eras[era].Takes(e.Manifest) && !e.Manifest.Time.After(until) {
				c.base = e
			}
		}
	}
	return c, nil
}

func covers(spans []archive.Span, at time.Time) bool {
	return slices.ContainsFunc(spans, func(s archive.Span) bool { return !at.Before(s.From) && !at.After(s.Until) })
}

// covering returns the timelines that have a time. For the latest, those are all that ran beside the one which ran last.
func covering(all []changelog.Timeline, at record.RestoreTime) ([]changelog.Timeline, error) {
	all = slices.DeleteFunc(slices.Clone(all), func(t changelog.Timeline) bool { return len(t.Restorable()) == 0 })
	if len(all) == 0 {
		return nil, errors.New("no snapshot comes before the changes that are stored, so no time can be restored; give the URL of a backup, without a time")
	}
	end := func(t changelog.Timeline) time.Time { return t.Restorable()[len(t.Restorable())-1].Until }
	if at.Latest() {
		began := slices.MaxFunc(all, func(a, b changelog.Timeline) int { return end(a).Compare(end(b)) }).Restorable()[0].From
		return slices.DeleteFunc(all, func(t changelog.Timeline) bool { return end(t).Before(began) }), nil
	}
	var spans []archive.Span
	for _, t := range all {
		spans = append(spans, archive.InSeconds(t.Restorable())...)
	}
	if all = slices.DeleteFunc(all, func(t changelog.Timeline) bool { return !covers(t.Restorable(), at.Time) }); len(all) == 0 {
		return nil, fmt.Errorf("%s cannot be restored; %s", at, nearest(spans, at.Time))
	}
	return all, nil
}

func nearest(spans []archive.Span, at time.Time) string {
	var before, after time.Time
	for _, s := range spans {
		if s.Until.Before(at) && s.Until.After(before) {
			before = s.Until
		}
		if s.From.After(at) && (after.IsZero() || s.From.Before(after)) {
			after = s.From
		}
	}
	switch last, next := before.Format(time.RFC3339), after.Format(time.RFC3339); {
	case before.IsZero() && after.IsZero():
		return `only "latest" can`
	case after.IsZero():
		return "the last time that can is " + last + `, and "latest" takes all that is stored`
	case before.IsZero():
		return "the first time that can is " + next
	default:
		return "the nearest times that can are " + last + " and " + next
	}
}
