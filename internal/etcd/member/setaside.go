package member

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const (
	// setAsidePrefix begins the name of a former data directory. The Unix time in nanoseconds ends it.
	setAsidePrefix = "data.set-aside-"
	// discardedDir is where one is deleted, so that no crash leaves half of it to be judged.
	discardedDir = "data.discarded"
	// keepFile in one stops its deletion.
	keepFile = "keep"
	// keepFor leaves time to find out what went wrong.
	keepFor = 24 * time.Hour
)

// setAside is a former data directory.
type setAside struct {
	dir   string
	since time.Time
	// identity is nil for data without a label, and revision is zero if its database cannot be read.
	identity *record.Identity
	revision int64
}

// shardData describes the data that a shard is known to have, besides what is set aside.
type shardData struct {
	identity  record.Identity
	inherited inheritance
	// revision is zero for data that a quorum serves, which no other of its incarnation is ahead of.
	revision int64
	// inMemory is true if the spec accepts the loss of all of it.
	inMemory bool
}

// fate is what becomes of data that is set aside.
type fate int

const (
	stays fate = iota
	goes
	// goesIfInherited is for data of a former incarnation. Otherwise it stays for good.
	goesIfInherited
)

// decideFate is pure. Only data that the shard has too is ever deleted, and then unless it is worth its room.
func decideFate(old setAside, shard shardData, worthItsRoom bool) fate {
	now := shard.identity
	if old.identity == nil || old.identity.Plane != now.Plane ||
		old.identity.Shard != now.Shard || old.identity.Generation != now.Generation {
		return stays
	}
	began, nowBegan := old.identity.Incarnation.StartRevision, now.Incarnation.StartRevision
	switch {
	case began > nowBegan, began == nowBegan && shard.revision != 0 && old.revision > shard.revision:
		return stays
	case began < nowBegan && shard.inMemory:
		return goes
	case worthItsRoom:
		return stays
	case began < nowBegan:
		return goesIfInherited
	}
	return goes
}

// setAsideDataDir renames the data directory.
func (m Member) setAsideDataDir() error {
	return atomicfile.Rename(m.DataDir(), filepath.Join(m.Volume, fmt.Sprint(setAsidePrefix, time.Now().UnixNano())))
}

// listSetAside returns those without a keepFile, the newest first.
func listSetAside(volume string) (found []setAside) {
	entries, _ := os.ReadDir(volume) // a member that waits may have no volume
	for _, entry := range entries {
		digits, named := strings.CutPrefix(entry.Name(), setAsidePrefix)
		nanoseconds, err := strconv.ParseInt(digits, 10, 64)
		if !named || err != nil || !entry.IsDir() {
			continue
		}
		dir := filepath.Join(volume, entry.Name())
		if _, err := os.Lstat(filepath.Join(dir, keepFile)); errors.Is(err, os.ErrNotExist) {
			found = append(found, setAside{
				dir: dir, since: time.Unix(0, nanoseconds), identity: readLabel(dir), revision: storedRevision(dir),
			})
		}
	}
	slices.SortFunc(found, func(a, b setAside) int { return b.since.Compare(a.since) })
	return found
}

// prune carries out each one's fate. At most the newest is worth its room, and only if there is plenty.
func prune(found []setAside, shard shardData, plenty bool) (err error) {
	for i, old := range found {
		switch fate := decideFate(old, shard, plenty && i == 0 && time.Since(old.since) < keepFor); {
		case fate == goes, fate == goesIfInherited && shard.inherited.has(old):
			slog.Info("deleting data that was set aside", "directory", old.dir)
			err = errors.Join(err, discard(old.dir))
		case fate == goesIfInherited:
			slog.Warn("keeping data that was set aside, because its shard may lack some of it", "directory", old.dir)
			err = errors.Join(err, os.WriteFile(filepath.Join(old.dir, keepFile), nil, 0o600))
		}
	}
	return err
}

func discard(dir string) error {
	trash := filepath.Join(filepath.Dir(dir), discardedDir)
	return cmp.Or(os.RemoveAll(trash), atomicfile.Rename(dir, trash), os.RemoveAll(trash))
}
