// Package replay turns a backup, or a backup and the changes up to a time, into a database for each shard.
//
// It checks all that it reads, and writes only into its own directory, under names of its own.
package replay

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"filippo.io/age"
	"github.com/dustin/go-humanize"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
)

// Job is the reading of one source.
type Job struct {
	Access     objstore.Access
	Identities []age.Identity
	Dir        string
	Step       func(string)
}

// State is a plane at one time.
type State struct {
	// Manifest describes it. A shard that it lacks has no Snapshot there.
	*archive.Manifest
	Keys archive.Keys
	// Databases are by the name of their shard, and have passed dbfile.Check.
	Databases map[string]string
	// Replayed is true if changes have been added to them, after which etcd cannot take them as they are.
	Replayed bool
}

// Backup unpacks the snapshots of a backup.
func (j Job) Backup(ctx context.Context, b *archive.Backup) (s State, err error) {
	s = State{Manifest: b.Manifest, Databases: map[string]string{}}
	if s.Keys, err = archive.UnpackJSON[archive.Keys](ctx, b, b.Keys, j.Identities); err != nil {
		return s, err
	}
	for i, shard := range b.Shards {
		if shard.Snapshot == nil {
			continue
		}
		j.Step(fmt.Sprintf("Reading shard %s (%s)", shard.Name, humanize.IBytes(uint64(shard.Snapshot.OpenBytes))))
		database := filepath.Join(j.Dir, fmt.Sprintf("part-%d.db", i))
		if err := WriteFile(database, func(to io.Writer) error { return b.Unpack(ctx, *shard.Snapshot, j.Identities, to) }); err != nil {
			return s, err
		}
		if err := dbfile.DropChecksum(database); err != nil {
			return s, err
		}
		if err := dbfile.Check(database); err != nil {
			return s, fmt.Errorf("%s: %w; use another backup", shard.Snapshot.File, err)
		}
		s.Databases[shard.Name] = database
	}
	return s, nil
}

// WriteFile has fill write a new file.
func WriteFile(path string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(objstore.WritingBack(file), 1<<20)
	return cmp.Or(fill(buffered), buffered.Flush(), file.Close())
}
