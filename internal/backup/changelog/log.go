package changelog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
)

const (
	indexName  = "index.json"
	timeLayout = "20060102T150405Z"
	// ClockSlack is how far the clocks of a backup's pod and the recorder's may be apart.
	ClockSlack = time.Minute
)

var (
	folderName  = regexp.MustCompile(`^changes-[^-]+-[0-9a-f]{6}$`)
	segmentName = regexp.MustCompile(`^(\d{10,18})-(\d{8}T\d{6}Z)-([a-z2-7]+)\.seg$`)
)

// Log is one plane's changes in a store.
type Log struct {
	Location        location.Location
	index, segments objstore.Store
}

// Of returns where a plane's changes go: beside its backups, and apart from those of any copy of it.
func Of(to location.Location, p archive.Plane) location.Location {
	return archive.Folder(to, p).Join("changes" + archive.Tag(p) + archive.Digest([]byte(p.Owner))[:6])
}

// IsFolder reports whether a location is one that Of returns.
func IsFolder(at location.Location) bool { return folderName.MatchString(path.Base(at.Path)) }

// Open sends nothing.
func Open(at location.Location, access objstore.Access) (l Log, err error) {
	if l.index, err = objstore.Open(at, access); err == nil {
		l.segments, err = objstore.Open(at.Join(objstore.Unlisted), access)
	}
	l.Location = at
	return l, err
}

// Index is fs.ErrNotExist for a log that has no segment yet.
func (l Log) Index(ctx context.Context) (x Index, _ error) {
	var data bytes.Buffer
	if err := download(ctx, l.index, indexName, &data); err != nil {
		return x, err
	}
	_, err := archive.Disclose(data.Bytes(), format, &x)
	if err == nil && (len(x.Eras) == 0 || len(x.Runs) == 0) {
		err = errors.New("it describes no segment")
	}
	if err != nil && !errors.Is(err, archive.ErrLaterFormat) {
		err = fmt.Errorf("%s is damaged: %w; put an earlier version back, or delete it to begin anew", l.Location.Join(indexName).Redacted(), err)
	}
	return x, err
}

func download(ctx context.Context, store objstore.Store, name string, to io.Writer) error {
	file, err := store.Get(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	// What is cut off here fails its checksum.
	_, err = io.Copy(to, io.LimitReader(file, MaxBytes))
	return err
}

// File is a segment by its name.
type File struct {
	Number int64
	Time   time.Time
	Run    string
}

// FileOf returns the name of a segment.
func FileOf(h Header) File { return File{h.Number, h.Time.UTC().Truncate(time.Second), h.Run} }

func (f File) String() string {
	return fmt.Sprintf("%010d-%s-%s.seg", f.Number, f.Time.Format(timeLayout), f.Run)
}

// Append stores a segment, and then the index that ends in it.
func (l Log) Append(ctx context.Context, f File, segment io.Reader, x Index) error {
	index, err := archive.Enclose(format, x)
	if err == nil {
		err = l.segments.Put(ctx, f.String(), segment)
	}
	if err != nil {
		return err
	}
	return l.index.Put(ctx, indexName, bytes.NewReader(index))
}

// Files lists the segments in order, with any that do not count.
func (l Log) Files(ctx context.Context) (files []File, _ error) {
	objects, err := l.segments.List(ctx)
	for _, o := range objects {
		if name := segmentName.FindStringSubmatch(o.Name); name != nil {
			number, _ := strconv.ParseInt(name[1], 10, 64) // it has too few digits to fail
			if at, err := time.Parse(timeLayout, name[2]); err == nil {
				files = append(files, File{number, at, name[3]})
			}
		}
	}
	return files, err
}

// Download copies a segment, which Check must then pass.
func (l Log) Download(ctx context.Context, f File, to io.Writer) error {
	err := download(ctx, l.segments, f.String(), to)
	if errors.Is(err, fs.ErrNotExist) {
		return f.Damaged(errors.New("it is gone"))
	}
	return err
}

// Check is Decode for the contents of this file.
func (f File) Check(data []byte) (Segment, error) {
	s, err := Decode(data)
	if err == nil && FileOf(s.Header) != f {
		err = fmt.Errorf("it holds %s, so segments have been reordered", FileOf(s.Header))
	}
	if err != nil && !errors.Is(err, archive.ErrLaterFormat) {
		err = f.Damaged(err)
	}
	return s, err
}

// ErrBroken ends the error of a segment that is damaged or missing.
var ErrBroken = errors.New("restore to a time before it, or after a later snapshot")

// Damaged names the segment in an error.
func (f File) Damaged(cause error) error {
	return fmt.Errorf("segment %s is damaged: %w; %w", f, cause, ErrBroken)
}

// Missing is the error for a segment that the store lacks, and that is not from long after a time.
func Missing(number int64, near time.Time) error {
	return fmt.Errorf("segment %010d, from about %s, is missing; %w", number, near.Format(time.RFC3339), ErrBroken)
}

// Prune deletes the segments that were written before a time, but for the last of them.
func (l Log) Prune(ctx context.Context, before time.Time) error {
	files, err := l.Files(ctx)
	if err != nil {
		return err
	}
	deletions, ctx := errgroup.WithContext(ctx)
	deletions.SetLimit(8)
	files = slices.DeleteFunc(files, func(f File) bool { return !f.Time.Before(before) })
	for _, f := range files[:max(0, len(files)-1)] {
		deletions.Go(func() error { return l.segments.Delete(ctx, f.String()) })
	}
	return deletions.Wait()
}
