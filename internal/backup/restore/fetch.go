package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/backup/replay"
	"github.com/shardplane/shardplane/internal/backup/restore/unpack"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
)

// openShiftSnapshot is how OpenShift's cluster-backup.sh names the snapshot in its folder.
const openShiftSnapshot = "snapshot_*.db"

const noChecksumOption = "--no-checksum, or noChecksum: true in spec.restore or in the request"

// openSnapshot opens the file at a location, or the snapshot in a folder of OpenShift's.
func (j Job) openSnapshot(ctx context.Context, from location.Location) (io.ReadCloser, error) {
	store, err := objstore.Open(from, j.Access)
	if err != nil {
		return nil, err
	}
	file, missing := store.Get(ctx, "")
	if !errors.Is(missing, fs.ErrNotExist) {
		return file, missing
	}
	objects, _ := store.List(ctx) // what cannot be listed is no folder
	var snapshots []string
	for _, o := range objects {
		if o.Name == "member/snap/db" || o.Name == "snap/db" {
			return nil, fmt.Errorf("it is the data directory of an etcd member; give its file %s, with %s", o.Name, noChecksumOption)
		}
		if is, _ := path.Match(openShiftSnapshot, o.Name); is {
			snapshots = append(snapshots, o.Name)
		}
	}
	switch len(snapshots) {
	case 0:
		return nil, missing
	case 1:
		return store.Get(ctx, snapshots[0])
	}
	return nil, fmt.Errorf("the folder holds %d snapshots, from %.80q to %.80q; give one", len(snapshots), snapshots[0], snapshots[len(snapshots)-1])
}

// fetch writes a sound database, and returns its digest. bare says that it came with no checksum.
func (j Job) fetch(database string, from io.Reader) (digest string, bare bool, _ error) {
	if err := replay.WriteFile(database, func(to io.Writer) (err error) {
		snapshot := dbfile.NewSnapshotWriter(to)
		if err := unpack.Snapshot(snapshot, from, j.Identities, j.Dir); err != nil {
			return err
		}
		if bare = snapshot.Bare(); bare {
			err = snapshot.EndBare()
		} else {
			err = snapshot.Check()
		}
		digest = snapshot.Digest()
		return err
	}); err != nil {
		return "", false, err
	}
	// Damage comes first, so that the option is offered only where it helps.
	switch err := dbfile.Check(database); {
	case err != nil && bare:
		return "", false, fmt.Errorf("it has no checksum, and it is truncated or damaged (%w); "+
			"copy it again, and if it is a member's db file, stop the member first", err)
	case err != nil:
		return "", false, err
	case bare && !j.Record.Restore.Source.NoChecksum:
		return "", false, errors.New("it does not end in a checksum, as a copy of a member's db file does not; " +
			"its structure is sound, so to import it as it is, give " + noChecksumOption)
	}
	return digest, bare, nil
}
