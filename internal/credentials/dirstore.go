package credentials

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/shardplane/shardplane/internal/atomicfile"
)

// Get makes a Dir a Store. Files that an existing item lacks are left out.
func (d Dir) Get(_ context.Context, item Item) (Files, error) {
	if _, err := os.Stat(d.Path(item, "")); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	files := Files{}
	for _, name := range item.Files {
		data, err := os.ReadFile(d.Path(item, name))
		if err == nil {
			files[name] = data
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

// Create writes an item whole or not at all, so that a crash leaves no half of an authority.
func (d Dir) Create(_ context.Context, item Item, files Files) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(string(d), ".new-*")
	if err != nil {
		return err
	}
	if err = atomicfile.WriteAll(staging, files); err == nil {
		err = atomicfile.Rename(staging, d.Path(item, "")) // fails on a directory that exists
	}
	return errors.Join(err, os.RemoveAll(staging))
}

// Update replaces each file. A crash between two leaves a mismatch, which the next Ensure mends.
func (d Dir) Update(_ context.Context, item Item, files Files) error {
	return atomicfile.WriteAll(d.Path(item, ""), files)
}

// Delete removes an item, if it exists.
func (d Dir) Delete(_ context.Context, item Item) error { return os.RemoveAll(d.Path(item, "")) }

// Foreign reads a user's Secret from the subdirectory of its name.
func (d Dir) Foreign(ctx context.Context, item Item) (Files, error) { return d.Get(ctx, item) }
