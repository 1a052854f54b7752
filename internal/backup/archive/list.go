package archive

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
)

// Entry is a folder that is, or was meant to be, a backup.
type Entry struct {
	Location location.Location
	// Manifest is nil if there is none that can be read.
	Manifest *Manifest
	// Problem says why it is not whole, as far as the names and sizes of its files show.
	Problem string
	// Unread is set if that is only because the store did not give the manifest.
	Unread error

	folder string
	files  []objstore.Object
}

// folderName matches what Create makes: the time, and the plane's tag.
var folderName = regexp.MustCompile(`^(\d{8}T\d{6}Z)(-[^-]+-)[a-z2-7]{6}$`)

const unfinished = "it has no " + ManifestName + ", so it is being written or was never completed"

// List finds the backups at or below a location, by folder.
func List(ctx context.Context, below location.Location, access objstore.Access) ([]Entry, error) {
	store, err := objstore.Open(below, access)
	if err != nil {
		return nil, err
	}
	objects, err := store.List(ctx)
	if err != nil {
		return nil, err
	}
	folders := map[string][]objstore.Object{}
	for _, o := range objects {
		folders[path.Dir(o.Name)] = append(folders[path.Dir(o.Name)], o)
	}
	var entries []Entry
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		e := Entry{Location: below, folder: folder, files: folders[folder], Problem: unfinished}
		if folder != "." {
			e.Location = below.Join(folder)
		}
		if e.size(ManifestName) >= 0 || folderName.MatchString(path.Base(folder)) {
			entries = append(entries, e)
		}
	}
	var readers errgroup.Group
	readers.SetLimit(8)
	for i := range entries {
		readers.Go(func() error {
			entries[i].inspect(ctx, store)
			return context.Cause(ctx)
		})
	}
	return entries, readers.Wait()
}

// size is negative for a file that is not there.
func (e *Entry) size(file string) int64 {
	if i := slices.IndexFunc(e.files, func(o objstore.Object) bool { return path.Base(o.Name) == file }); i >= 0 {
		return e.files[i].Size
	}
	return -1
}

func (e *Entry) inspect(ctx context.Context, store objstore.Store) {
	if e.size(ManifestName) < 0 {
		return
	}
	data, err := readManifest(ctx, store, path.Join(e.folder, ManifestName))
	if e.Unread = err; err == nil {
		e.Manifest, err = Decode(data)
	}
	if err != nil {
		e.Problem = err.Error()
		return
	}
	e.Problem = ""
	for _, p := range e.Manifest.Parts() {
		if size := e.size(p.File); size < 0 {
			e.Problem = p.File + " is missing"
		} else if size != p.Bytes {
			e.Problem = fmt.Sprintf("%s has %d bytes, not %d", p.File, size, p.Bytes)
		}
	}
}
