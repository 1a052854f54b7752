// Package atomicfile changes files so that a crash or a power cut leaves the old state or the new.
package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write replaces the file at path with one that only its owner can read.
func Write(path string, data []byte) error {
	return WriteAll(filepath.Dir(path), map[string][]byte{filepath.Base(path): data})
}

// WriteAll is Write for several files of a directory. All are on disk before the first takes its
// name, so a reader finds old and new ones together only for an instant.
func WriteAll(dir string, files map[string][]byte) error {
	staged := map[string]string{}
	defer func() {
		for _, leftover := range staged {
			_ = os.Remove(leftover) // the error that left it is returned
		}
	}()
	for name, data := range files {
		f, err := os.CreateTemp(dir, "."+name+".*")
		if err != nil {
			return err
		}
		staged[name] = f.Name()
		_, err = f.Write(data)
		if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
			return err
		}
	}
	for name, file := range staged {
		if err := os.Rename(file, filepath.Join(dir, name)); err != nil {
			return err
		}
		delete(staged, name)
	}
	return syncDir(dir)
}

// Rename moves a file or directory, and returns once the new name is on disk.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(filepath.Dir(to))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Create copies to a file that must not exist. It does not sync, so it is for scratch files.
func Create(path string, from io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}
