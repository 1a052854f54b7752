package volumecopy

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const needsPrivilege = "change that in the old volume, or give the migration a SecurityContext that may"

// settle gives every entry its attributes and makes it durable. Directories come last and from the
// inside out, since their modes may lock this user out.
func settle(root *os.Root, manifest []entry) error {
	err := inParallel(manifest, func(e entry) error {
		if e.Mode.IsDir() || e.SameAs != "" {
			return nil
		}
		return settleOne(root, e)
	})
	for _, e := range slices.Backward(manifest) {
		if err == nil && e.Mode.IsDir() {
			err = settleOne(root, e)
		}
	}
	return err
}

func settleOne(root *os.Root, want entry) error {
	have, _, err := describe(root, want.Path)
	if err != nil {
		return err
	}
	// The owner comes before the mode, because a change of owner clears setuid and setgid.
	if have.UID != want.UID || have.GID != want.GID {
		if err := root.Lchown(want.Path, want.UID, want.GID); err != nil {
			return fmt.Errorf("%q belongs to %d:%d, which user %d cannot keep; %s: %w", want.Path, want.UID, want.GID, os.Geteuid(), needsPrivilege, err)
		}
	}
	if want.Mode.Type() != fs.ModeSymlink {
		if err := root.Chmod(want.Path, want.Mode); err != nil {
			return err
		}
	}
	if err := setModTime(filepath.Join(root.Name(), want.Path), want.ModTime); err != nil {
		return fmt.Errorf("set the time of %q: %w", want.Path, err)
	}
	if have, _, err = describe(root, want.Path); err != nil {
		return err
	}
	if err := compare(have, want); err != nil {
		return err
	}
	if !want.Mode.IsRegular() && !want.Mode.IsDir() {
		return nil // it cannot be opened, and is flushed with its directory
	}
	return flush(root, want.Path)
}

// setModTime does not follow a symbolic link, as os.Chtimes would.
func setModTime(path string, t time.Time) error {
	spec, err := unix.TimeToTimespec(t)
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{spec, spec}, unix.AT_SYMLINK_NOFOLLOW)
}

// compare finds what was dropped without an error: setgid of a group that this user is not in,
// or anything on a file system that does not store it.
func compare(have, want entry) error {
	switch {
	case have.UID != want.UID || have.GID != want.GID:
		return fmt.Errorf("%q belongs to %d:%d, but its copy stays with %d:%d; use a storage class that keeps owners", want.Path, want.UID, want.GID, have.UID, have.GID)
	case have.Mode != want.Mode && want.Mode.Type() != fs.ModeSymlink:
		return fmt.Errorf("%q has the mode %v, but user %d could only set %v; %s", want.Path, want.Mode, os.Geteuid(), have.Mode, needsPrivilege)
	case have.Size != want.Size:
		return fmt.Errorf("%q changed from %d to %d bytes during the copy; stop what writes to the old volume", want.Path, want.Size, have.Size)
	case have.ModTime.Unix() != want.ModTime.Unix(): // some file systems keep only seconds
		return fmt.Errorf("%q was changed at %v, which the new volume stores as %v", want.Path, want.ModTime, have.ModTime)
	}
	return nil
}
