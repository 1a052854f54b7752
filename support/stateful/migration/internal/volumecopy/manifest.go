// Package volumecopy copies one volume into another over HTTP, so that the two may be on
// different nodes. [Source] only reads. [Fill] may be killed at any point and run again.
package volumecopy

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"time"
)

const (
	// Marker is the file at the root of a volume that must never be filled again.
	Marker = ".shardplane-migrated"
	// unfinished exists from before the first write until it is renamed to Marker.
	unfinished = ".shardplane-migrating"
	lockFile   = ".shardplane-lock"
)

// entry is one name in a volume. A manifest lists each directory before what it holds.
type entry struct {
	Path     string
	Mode     fs.FileMode
	UID, GID int
	ModTime  time.Time
	Size     int64  // of a regular file
	Target   string // of a symbolic link
	SameAs   string // the earlier entry that this one is a hard link to
}

func (e entry) equal(other entry) bool {
	sameTime := e.ModTime.Equal(other.ModTime)
	e.ModTime = other.ModTime
	return sameTime && e == other
}

// isData is false for names that belong to the file system or to this package.
func isData(name string) bool {
	return name != "lost+found" && name != Marker && name != unfinished && name != lockFile
}

// children returns the sorted paths of the data in dir.
func children(root *os.Root, dir string) ([]string, error) {
	f, err := root.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	names, err := f.Readdirnames(0)
	for i, name := range names {
		names[i] = path.Join(dir, name)
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !isData(name) }), err
}

func describe(root *os.Root, name string) (entry, *syscall.Stat_t, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return entry{}, nil, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	e := entry{Path: name, Mode: info.Mode(), UID: int(stat.Uid), GID: int(stat.Gid), ModTime: info.ModTime()}
	switch e.Mode.Type() {
	case 0:
		e.Size = info.Size()
	case fs.ModeSymlink:
		e.Target, err = root.Readlink(name)
	}
	return e, stat, err
}

// scan lists a volume. Unlike fs.WalkDir, it takes names that are not UTF-8.
func scan(root *os.Root) ([]entry, error) {
	type inode struct{ device, number uint64 }
	var manifest []entry
	firstName := map[inode]string{}
	var walk func(dir string) error
	walk = func(dir string) error {
		names, err := children(root, dir)
		if err != nil {
			return err
		}
		for _, name := range names {
			e, stat, err := describe(root, name)
			switch {
			case err != nil:
				return err
			case e.Mode.Type() == fs.ModeSocket:
				continue // it died with its process
			case e.Mode&(fs.ModeDevice|fs.ModeIrregular) != 0:
				return fmt.Errorf("%q is a device, which cannot be copied; remove it", name)
			case !e.Mode.IsDir() && stat.Nlink > 1:
				id := inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is signed on some systems
				if e.SameAs = firstName[id]; e.SameAs == "" {
					firstName[id] = name
				}
			}
			manifest = append(manifest, e)
			if e.Mode.IsDir() {
				if err := walk(name); err != nil {
					return err
				}
			}
		}
		return nil
	}
	err := walk(".")
	return manifest, err
}
