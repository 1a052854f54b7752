package volumecopy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// IsMarked reports whether the volume needs no copy.
func IsMarked(root *os.Root) (bool, error) { return exists(root, Marker) }

// Skip marks a volume that is to get no copy. It refuses one that holds half of a copy.
func Skip(root *os.Root) error {
	return unlessMarked(root, func() error {
		begun, err := exists(root, unfinished)
		if err != nil {
			return err
		}
		data, err := children(root, ".")
		if err != nil {
			return err
		}
		if begun && len(data) > 0 {
			return errors.New("the old claim was deleted before its copy was finished; restore it, or delete this pod and its claim to start empty")
		}
		return touch(root, unfinished)
	})
}

// begin claims the volume for a copy. From then on, all that it holds counts as part of that copy.
func begin(root *os.Root) error {
	if begun, err := exists(root, unfinished); err != nil || begun {
		return err
	}
	data, err := children(root, ".")
	if err != nil {
		return err
	}
	if len(data) > 0 {
		return fmt.Errorf("the new volume already holds %q, which no copy put there; delete this pod and its claim to get the copy, or delete the old claim to keep these files", data[0])
	}
	return touch(root, unfinished)
}

// unlessMarked runs prepare, which must leave the file unfinished, and turns that into the marker.
// Its lock is for replicas that share one volume.
func unlessMarked(root *os.Root, prepare func() error) error {
	lock, err := lockVolume(root)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if marked, err := IsMarked(root); err != nil || marked {
		return err
	}
	if err := prepare(); err != nil {
		return err
	}
	if err := flush(root, "."); err != nil {
		return err
	}
	if err := root.Rename(unfinished, Marker); err != nil {
		return err
	}
	return flush(root, ".")
}

// lockVolume locks a file that is open for writing, as NFS requires. The file is never removed,
// or two replicas could each hold one.
func lockVolume(root *os.Root) (*os.File, error) {
	f, err := root.OpenFile(lockFile, os.O_CREATE|os.O_RDWR, 0o660)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("user %d may not write to the new volume; give the pod an fsGroup: %w", os.Geteuid(), err)
	} else if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", lockFile, err), f.Close())
	}
	return f, nil
}

func exists(root *os.Root, name string) (bool, error) {
	_, err := root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func touch(root *os.Root, name string) error {
	if err := root.WriteFile(name, nil, 0o660); err != nil {
		return err
	}
	return errors.Join(flush(root, name), flush(root, "."))
}

// flush is a variable so that a test can see what was made durable, and when.
var flush = func(root *os.Root, name string) error {
	f, err := root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
