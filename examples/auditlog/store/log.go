// Package store keeps audit events in one append-only file, a JSON object to a line.
package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// Log is the file. Readers see only whole lines that are on disk.
type Log struct {
	file    *os.File
	writing sync.Mutex
	size    atomic.Int64
}

// Open opens the log in dir, and drops a line that a crash left unfinished.
func Open(dir string) (*Log, error) {
	file, err := os.OpenFile(filepath.Join(dir, "events.jsonl"), os.O_CREATE|os.O_RDWR, 0o640)
	if err != nil {
		return nil, err
	}
	size, err := endOfLastLine(file)
	if err == nil {
		err = errors.Join(file.Truncate(size), file.Sync(), syncDir(dir))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	log := &Log{file: file}
	log.size.Store(size)
	return log, nil
}

func endOfLastLine(file *os.File) (int64, error) {
	end, err := file.Seek(0, io.SeekEnd)
	for last := []byte{0}; err == nil && end > 0; end-- {
		if _, err = file.ReadAt(last, end-1); last[0] == '\n' {
			break
		}
	}
	return end, err
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Close closes the file.
func (l *Log) Close() error { return l.file.Close() }

// append returns once the lines are on disk. If it fails, none of them is in the log.
func (l *Log) append(lines io.Reader) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	size := l.size.Load()
	n, err := io.Copy(io.NewOffsetWriter(l.file, size), lines)
	if err == nil && n > 0 {
		err = l.file.Sync()
	}
	if err != nil {
		return errors.Join(err, l.file.Truncate(size))
	}
	l.size.Add(n)
	return nil
}

func (l *Log) reader() *io.SectionReader { return io.NewSectionReader(l.file, 0, l.size.Load()) }
