package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"sync"

	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// downloadsAhead hides the store's latency behind that of the others.
const downloadsAhead = 16

// chain is segments that follow one another, have been checked, and lie in the job's directory.
type chain struct {
	files []changelog.File
	// last is the header of the last, and digest identifies that.
	last   changelog.Header
	digest string
	// mark is the last that is not after the time, and before the one ahead of it.
	mark, before changelog.Mark
	// skipped is the error of a segment before them all, which the snapshot may or may not make up for.
	skipped error
}

func (j Job) pathOf(f changelog.File) string {
	return filepath.Join(j.Dir, fmt.Sprintf("changes-%d.seg", f.Number))
}

// wanted names the segments from a little before the snapshot on, and one more. It leaves the run of one that is missing empty.
func (c choice) wanted(stored []changelog.File) (files []changelog.File) {
	next := c.first
	for _, f := range stored {
		if f.Number < next || f.Number > c.last || !c.Index.Counts(f) {
			continue
		}
		if f.Number > next {
			files = append(files, changelog.File{Number: next, Time: f.Time})
		}
		if files = append(files, f); f.Time.Before(c.base.Manifest.Time.Add(-changelog.ClockSlack)) {
			files = []changelog.File{f} // if nothing has been written since, it has the last mark
		}
		next = f.Number + 1
	}
	if next <= c.last {
		files = append(files, changelog.File{Number: next, Time: c.Index.Mark.Time})
	}
	return files
}

// fetch stops at the segment that has the time.
func (j Job) fetch(ctx context.Context, c choice, at record.RestoreTime) (found chain, _ error) {
	stored, err := c.Files(ctx)
	if err != nil {
		return found, err
	}
	var read chain
	for f, err := range j.downloads(ctx, c.Log, c.wanted(stored)) {
		var s changelog.Segment
		if err == nil {
			s, err = j.read(f)
		}
		switch {
		case errors.Is(err, changelog.ErrBroken) && !at.Latest() && !read.last.Marked.Before(at.Time) && len(found.files) > 0:
			return found, nil
		case errors.Is(err, changelog.ErrBroken) && (len(read.files) == 0 || f.Time.Before(c.base.Manifest.Time.Add(changelog.ClockSlack))):
			// It may be from before the snapshot. Of several in a row, the first is named.
			if len(read.files) > 0 || read.skipped == nil {
				read, found = chain{skipped: err}, chain{}
			}
			continue
		case err != nil:
			return found, err
		}
		read.files, read.last, read.digest = append(read.files, f), s.Header, s.Digest
		for _, m := range s.Marks {
			if !at.Latest() && m.Time.After(at.Time) {
				return found, found.check(read)
			}
			read.mark, read.before = m, read.mark
			found = read
		}
		if at.Latest() {
			found = read
		}
	}
	return found, found.check(read)
}

func (c chain) check(read chain) error {
	if len(c.files) == 0 {
		return cmp.Or(read.skipped, errors.New("no segment reaches that time; give a later one"))
	}
	return nil
}

func (j Job) read(f changelog.File) (changelog.Segment, error) {
	data, err := os.ReadFile(j.pathOf(f))
	if err != nil {
		return changelog.Segment{}, err
	}
	return f.Check(data)
}

// downloads yields the files in order, each once it lies in the directory.
func (j Job) downloads(ctx context.Context, log changelog.Log, files []changelog.File) iter.Seq2[changelog.File, error] {
	return func(yield func(changelog.File, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		var ahead []chan error
		for i, f := range files {
			for _, next := range files[i+len(ahead) : min(len(files), i+downloadsAhead)] {
				done := make(chan error, 1)
				ahead = append(ahead, done)
				running.Go(func() { done <- j.download(ctx, log, next) })
			}
			if !yield(f, <-ahead[0]) {
				return
			}
			ahead = ahead[1:]
		}
	}
}

func (j Job) download(ctx context.Context, log changelog.Log, f changelog.File) error {
	if f.Run == "" {
		return changelog.Missing(f.Number, f.Time)
	}
	file, err := os.OpenFile(j.pathOf(f), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(log.Download(ctx, f, file), file.Close())
}
