package layout

import (
	"context"
	"errors"
	"io/fs"
	"maps"

	"github.com/gofrs/flock"
)

// Annotations are the latest requests, as a plane in a cluster has them.
type Annotations map[string]string

// Annotations reads the plane's.
func (d Dir) Annotations() (Annotations, error) {
	var have Annotations
	if err := readJSON(d.path(annotationsFile), &have); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return have, nil
}

// Annotate adds to the plane's annotations, and returns once they are on disk.
func (d Dir) Annotate(ctx context.Context, more Annotations) error {
	// No shard's lock can have this name.
	unlock, err := lock(ctx, flock.New(d.path(runDir, annotationsFile+".lock")), func() {})
	if err != nil {
		return err
	}
	defer unlock()
	have, err := d.Annotations()
	if err != nil {
		return err
	}
	all := Annotations{}
	maps.Copy(all, have)
	maps.Copy(all, more)
	return writeJSON(d.path(annotationsFile), all)
}
