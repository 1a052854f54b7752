package volumecopy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// workers hide the latency of the network and of fsync when files are small.
const workers = 8

// Fill makes the volume at root a durable copy of the source and marks it. It leaves a marked
// volume alone, and refuses one that holds other data.
func Fill(ctx context.Context, root *os.Root, from Remote, progress *log.Logger) error {
	return unlessMarked(root, func() error {
		manifest, err := from.manifest(ctx)
		if err != nil {
			return err
		}
		if err := begin(root); err != nil {
			return err
		}
		wanted, total := make(map[string]entry, len(manifest)), int64(0)
		for _, e := range manifest {
			wanted[e.Path] = e
			if e.SameAs == "" {
				total += e.Size
			}
		}
		if err := sweep(root, ".", wanted); err != nil {
			return err
		}
		progress.Printf("copying %d entries of %d bytes", len(manifest), total)
		kept, err := create(ctx, root, from, manifest)
		if err != nil {
			return err
		}
		if err := settle(root, manifest); err != nil {
			return err
		}
		if again, err := from.manifest(ctx); err != nil {
			return err
		} else if !slices.EqualFunc(manifest, again, entry.equal) {
			return errors.New("the old volume changed during the copy; stop what writes to it")
		}
		progress.Printf("copied; kept %d bytes of an earlier attempt", kept)
		return nil
	})
}

// sweep leaves of an earlier attempt only the directories and plain files that are still wanted,
// and makes those writable. It goes backwards, so that a file outlasts its further names.
func sweep(root *os.Root, dir string, wanted map[string]entry) error {
	names, err := children(root, dir)
	if err != nil {
		return err
	}
	for _, name := range slices.Backward(names) {
		have, stat, err := describe(root, name)
		if err != nil {
			return err
		}
		want, keep := wanted[name]
		keep = keep && want.Mode.Type() == have.Mode.Type() && want.SameAs == ""
		switch {
		case have.Mode.IsDir():
			if err = root.Chmod(name, 0o700); err == nil {
				err = sweep(root, name, wanted)
			}
		case keep && have.Mode.IsRegular() && stat.Nlink == 1:
			err = root.Chmod(name, 0o600)
		default:
			keep = false
		}
		if err == nil && !keep {
			err = root.Remove(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// create makes every name, private to this user, and returns how many bytes were there already.
func create(ctx context.Context, root *os.Root, from Remote, manifest []entry) (int64, error) {
	for _, e := range manifest {
		if err := createEmpty(root, e); err != nil && !errors.Is(err, fs.ErrExist) {
			return 0, err
		}
	}
	var kept atomic.Int64
	err := inParallel(manifest, func(e entry) error {
		if !e.Mode.IsRegular() || e.SameAs != "" {
			return nil
		}
		f, err := root.OpenFile(e.Path, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		n, err := from.download(ctx, e.Path, f)
		kept.Add(n)
		return errors.Join(err, f.Close())
	})
	return kept.Load(), err
}

func createEmpty(root *os.Root, e entry) error {
	switch {
	case e.SameAs != "":
		return root.Link(e.SameAs, e.Path)
	case e.Mode.IsDir():
		return root.Mkdir(e.Path, 0o700)
	case e.Mode.Type() == fs.ModeSymlink:
		return root.Symlink(e.Target, e.Path)
	case e.Mode.Type() == fs.ModeNamedPipe:
		if err := unix.Mkfifo(filepath.Join(root.Name(), e.Path), 0o600); err != nil {
			return fmt.Errorf("make the pipe %q: %w", e.Path, err)
		}
		return nil
	}
	f, err := root.OpenFile(e.Path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// inParallel starts no more calls after one has failed.
func inParallel(entries []entry, do func(entry) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(workers)
	for _, e := range entries {
		if failed.Err() != nil {
			break
		}
		group.Go(func() error { return do(e) })
	}
	return group.Wait()
}
