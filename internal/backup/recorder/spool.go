package recorder

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/delay"
)

// No more than this waits on disk for the store.
const maxSpooled, maxSpooledBytes = 1000, 512 << 20

var errSpoolFull = errors.New("too many changes wait for the store, so no more are read until it has them")

// spool has the segments that the store has yet to take.
type spool struct {
	dir   string
	queue chan spooled
	bytes atomic.Int64
}

type spooled struct {
	file changelog.File
	size int64
	// index ends in the segment.
	index changelog.Index
}

func newSpool(dir string) (*spool, error) {
	return &spool{dir: dir, queue: make(chan spooled, maxSpooled)}, cmp.Or(os.RemoveAll(dir), os.MkdirAll(dir, 0o700))
}

func (s *spool) path(f changelog.File) string { return filepath.Join(s.dir, f.String()) }

// add never waits.
func (s *spool) add(f changelog.File, segment []byte, index changelog.Index) error {
	if len(s.queue) == cap(s.queue) || s.bytes.Load() > maxSpooledBytes {
		return errSpoolFull
	}
	if err := os.WriteFile(s.path(f), segment, 0o600); err != nil {
		return err
	}
	s.bytes.Add(int64(len(segment)))
	s.queue <- spooled{f, int64(len(segment)), index}
	return nil
}

// drain stores the segments in order, until the queue is closed or ctx ends.
func (s *spool) drain(ctx context.Context, to store, status *tracker) {
	var log changelog.Log
	stale := true
	upload := func(next spooled) (err error) {
		if stale {
			if log, err = to.open(ctx); err != nil {
				return err
			}
		}
		file, err := os.Open(s.path(next.file))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // it was only read
		return log.Append(ctx, next.file, file, next.index)
	}
	for next := range s.queue {
		for err := upload(next); err != nil; err = upload(next) {
			stale = true
			if status.note(uploading, err); !delay.Sleep(ctx, retryGap) {
				return
			}
		}
		stale = false
		status.note(uploading, os.Remove(s.path(next.file)))
		s.bytes.Add(-next.size)
		status.update(func(t *changelog.Timeline) { t.Index = next.index })
	}
}
