package layout

import (
	"errors"
	"io/fs"
	"os"

	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Seeds is the directory in which a command leaves a restore's seeds for the supervisor, or the mover a move's.
// They are not synced, so they are not used after a cold start.
func (d Dir) Seeds(id string) string { return d.path(runDir, "seeds", id) }

// seed gives a member its shard's. A sole member takes a restore's file itself, if it lies on the same file system.
func (d Dir) seed(s shard.Shard, from record.Seed, file string) error {
	path := restore.SeedFile(d.Seeds(from.ID), s.Name)
	if s.Replicas == 1 && !from.Moved && os.Rename(path, file) == nil {
		return nil
	}
	seed, err := os.Open(path)
	if from.Moved && errors.Is(err, fs.ErrNotExist) {
		return member.Hold(errors.New("the mover has no seed yet"))
	}
	if err != nil {
		return err
	}
	return errors.Join(atomicfile.Create(file, seed), seed.Close())
}

// Wipe deletes a plane that has never served, and keeps its logs, its seeds and the user's Secrets.
// The record stays until another replaces it.
func (d Dir) Wipe() error {
	return d.remove(specFile, portsFile, annotationsFile, "kubeconfig", pkiDir, volumesDir, emptyDirsDir)
}

// Unclaim leaves a directory that never had a record as it was before Claim.
func (d Dir) Unclaim() error { return d.remove(runDir, logsDir, volumesDir, emptyDirsDir, markerFile) }

func (d Dir) remove(names ...string) error {
	for _, name := range names {
		if err := os.RemoveAll(d.path(name)); err != nil {
			return err
		}
	}
	return nil
}
