package layout

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/support/shard"
)

// discardedSuffix marks a volume that is being deleted. No member's name has a dot.
const discardedSuffix = ".discarded"

// volumes returns where a member's volume belongs by the record, and where it would by the other type of storage.
func (d Dir) volumes(s shard.Shard, member string) (proper, other string) {
	if s.InMemory() {
		return d.path(emptyDirsDir, member), d.path(volumesDir, member)
	}
	return d.path(volumesDir, member), d.path(emptyDirsDir, member)
}

// Volume returns the one that a member runs on. It stays with its data until it is replaced.
func (d Dir) Volume(s shard.Shard, member string) string {
	proper, other := d.volumes(s, member)
	if !hasData(proper) && hasData(other) {
		return other
	}
	return proper
}

func hasData(volume string) bool {
	files, _ := os.ReadDir(filepath.Join(volume, "data", "member", "wal"))
	return len(files) > 0
}

// Misplaced reports whether a member's data is still on the type of storage that its shard had before.
func (d Dir) Misplaced(s shard.Shard, member string) bool {
	proper, _ := d.volumes(s, member)
	return d.Volume(s, member) != proper
}

// Copies counts the members of a shard that have data, by where it lies.
type Copies struct{ Persistent, InMemory int }

// Total is the number of members with data.
func (c Copies) Total() int { return c.Persistent + c.InMemory }

// Copies looks for the write-ahead log of each member of a shard.
func (d Dir) Copies(s shard.Shard) (c Copies) {
	for _, name := range s.MemberNames() {
		switch {
		case hasData(d.path(volumesDir, name)):
			c.Persistent++
		case hasData(d.path(emptyDirsDir, name)):
			c.InMemory++
		}
	}
	return c
}

// Volumes lists all that exist of a shard, those of former members too.
func (d Dir) Volumes(s shard.Shard) (found []string) {
	for _, name := range s.Widest().MemberNames() {
		proper, other := d.volumes(s, name)
		for _, path := range []string{proper + discardedSuffix, other + discardedSuffix, proper, other} {
			if _, err := os.Lstat(path); err == nil {
				found = append(found, path)
			}
		}
	}
	return found
}

// UnusedVolumes lists those of a shard's volumes that none of its members runs on.
func (d Dir) UnusedVolumes(s shard.Shard) []string {
	return slices.DeleteFunc(d.Volumes(s), func(path string) bool {
		return slices.ContainsFunc(s.MemberNames(), func(name string) bool { return d.Volume(s, name) == path })
	})
}

// Discard deletes volumes, so that a crash leaves no half of one where a member would start on it.
func Discard(volumes ...string) error {
	for _, volume := range volumes {
		doomed := volume
		if filepath.Ext(volume) != discardedSuffix {
			doomed += discardedSuffix
			if err := os.RemoveAll(doomed); err != nil {
				return err
			}
			if err := atomicfile.Rename(volume, doomed); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		if err := os.RemoveAll(doomed); err != nil {
			return err
		}
	}
	return nil
}

// DBSize reads the size that a member which does not run would report.
func (d Dir) DBSize(s shard.Shard, member string) (size int64, err error) {
	path := filepath.Join(d.Volume(s, member), "data", "member", "snap", "db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Millisecond})
	if err != nil {
		return 0, err
	}
	err = db.View(func(tx *bbolt.Tx) error {
		size = tx.Size() // the file grows ahead of it, in large steps
		return nil
	})
	return size, errors.Join(err, db.Close())
}

// StartsEmpty reports whether a shard's data is thrown away when the stopped plane starts. It was
// written without fsync, and the machine may have lost power since. A shard that is moving between
// types of storage keeps all its members' data, because those on disk may be too few for a quorum.
func (p *Plane) StartsEmpty(s shard.Shard) bool {
	copies := p.Dir.Copies(s)
	return copies.Persistent == 0 && (s.InMemory() || copies.InMemory > 0 && p.Desired(s.Name).InMemory())
}
