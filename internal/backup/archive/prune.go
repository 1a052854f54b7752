package archive

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
)

// abandonedAfter is longer than any backup takes.
const abandonedAfter = 24 * time.Hour

// surplus picks, among the entries of a plane's folder, those that are to go. It is pure.
//
// Only whole, scheduled backups of this very plane count, and only they are removed, along with what
// its failed ones left, and the anchors before them all. They are ordered by revision, which no clock can turn back.
func surplus(entries []Entry, p Plane, keep int, now time.Time) (doomed []Entry) {
	var whole, anchors []Entry
	for _, e := range entries {
		name := folderName.FindStringSubmatch(e.folder)
		if name == nil || name[2] != Tag(p) {
			continue
		}
		if began, err := time.Parse(timeLayout, name[1]); e.Problem == unfinished && err == nil && now.Sub(began) > abandonedAfter {
			doomed = append(doomed, e)
		} else if e.Problem == "" && e.Manifest.Scheduled && e.Manifest.Plane.Is(p) {
			whole = append(whole, e)
		} else if e.Problem == "" && e.Manifest.Anchor && e.Manifest.Plane.Is(p) {
			anchors = append(anchors, e)
		}
	}
	slices.SortFunc(whole, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(b.Manifest.Shards[0].Revision, a.Manifest.Shards[0].Revision), b.Manifest.Time.Compare(a.Manifest.Time))
	})
	if keep = max(keep, 1); len(whole) < keep {
		return doomed
	}
	anchors = slices.DeleteFunc(anchors, func(e Entry) bool { return !e.Manifest.Time.Before(whole[keep-1].Manifest.Time) })
	return slices.Concat(doomed, whole[keep:], anchors)
}

// Prune leaves a plane that many scheduled backups. It deletes nothing until it has read the latest
// one back, and never that one.
func Prune(ctx context.Context, to, latest location.Location, access objstore.Access, p Plane, keep int, now time.Time) error {
	entries, err := List(ctx, Folder(to, p), access)
	if err != nil {
		return err
	}
	doomed := slices.DeleteFunc(surplus(entries, p, keep, now), func(e Entry) bool { return e.Location == latest })
	if len(doomed) == 0 {
		return nil
	}
	good, err := Open(ctx, latest, access)
	if err == nil {
		_, err = good.Verify(ctx, nil, func(string) {})
	}
	if err != nil {
		return fmt.Errorf("the latest cannot be read back: %w", err)
	}
	for _, e := range doomed {
		store, err := objstore.Open(e.Location, access)
		if err == nil {
			err = store.Delete(ctx, ManifestName)
		}
		for _, o := range e.files {
			if err == nil {
				err = store.Delete(ctx, path.Base(o.Name))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
