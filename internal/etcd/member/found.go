package member

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// seed is what an incarnation begins with: a database, and the log's entries that it has yet to get.
type seed struct {
	database string
	// summed is true when the file ends in a checksum.
	summed  bool
	entries []*raftpb.Entry
	// inherits has the end of the log that they are from.
	inherits inheritance
}

// founding is how an incarnation begins.
type founding struct {
	identity record.Identity
	founders []etcdcluster.Member
	// source is the member whose data it has, if any.
	source string
	// seeded names the data of a restore or a move that it has, if any.
	seeded record.Seed
	// routing has the routing keys that it must not be without.
	routing map[string][]byte
	// touched is true if no trail may come back with older data.
	touched bool
	// inMemory is true for a shard that keeps nothing of its former incarnations.
	inMemory bool
	// stillWanted is asked at the end, because a large copy takes minutes.
	stillWanted func() error
}

// found makes the data directory of a new incarnation. Every founder gets the same contents, so
// they form one cluster in any order.
func (m Member) found(ctx context.Context, f founding) (err error) {
	defer dbfile.Survive(&err)()
	identity := f.identity
	if identity.Incarnation.Token == "" {
		return fmt.Errorf("the plane's record gives shard %s no incarnation", m.Shard)
	}
	if f.inMemory {
		warnOfPruning(m.Volume, m.discardSetAside())
	}
	work := filepath.Join(m.Volume, "founding")
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	from, err := m.seed(ctx, f.source, filepath.Join(work, "seed.db"))
	if err != nil {
		return err
	}
	if m.checkRoom(from.database) != nil {
		warnOfPruning(m.Volume, m.pruneForFounder(ctx, from.database))
	}
	if err := m.checkRoom(from.database); err != nil {
		return err
	}
	restored := filepath.Join(work, "data")
	if err := snapshot.NewV3(quiet).Restore(snapshot.RestoreConfig{
		SnapshotPath:        from.database,
		SkipHashCheck:       !from.summed,
		OutputDataDir:       restored,
		Name:                m.Name,
		PeerURLs:            []string{m.self().PeerURL},
		InitialCluster:      initialCluster(f.founders),
		InitialClusterToken: identity.Incarnation.Token,
	}); err != nil {
		return fmt.Errorf("make the data directory of %s: %w", m.Name, err)
	}
	if err := errors.Join(incarnate(databaseFile(restored), from, f), writeLabel(restored, identity)); err != nil {
		return fmt.Errorf("make the data directory of %s: %w", m.Name, err)
	}
	if f.seeded.ID != "" {
		if err := m.graft(ctx, f.seeded, filepath.Join(work, "restored.db"), databaseFile(restored)); err != nil {
			return err
		}
	}
	if err := f.stillWanted(); err != nil {
		return err
	}
	if err := atomicfile.Rename(restored, m.foundedDir()); err != nil {
		return err
	}
	if err := m.finishFounding(); err != nil {
		return err
	}
	if f.inMemory {
		warnOfPruning(m.Volume, m.discardSetAside())
	}
	return nil
}

// graft puts a seed into the database of a new incarnation. What the data's own etcd
// said of itself is left out: a later move would take the verdict of an earlier one for its own.
func (m Member) graft(ctx context.Context, from record.Seed, scratch, database string) error {
	if err := m.Seed(ctx, from, scratch); err != nil {
		return fmt.Errorf("get the data of shard %s: %w", m.Shard, err)
	}
	if err := dbfile.Graft(scratch, database, func(key []byte) bool { return keyspace.Own(string(key)) }); err != nil {
		return fmt.Errorf("give %s its data: %w", m.Name, err)
	}
	return atomicfile.Rename(scratch, database)
}

// foundedDir holds a finished data directory while the former one is set aside, so that no crash
// leaves the member with neither.
func (m Member) foundedDir() string { return m.DataDir() + ".founded" }

func (m Member) finishFounding() error {
	if _, err := os.Stat(m.foundedDir()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := m.clearDataDir(); err != nil {
		return err
	}
	return atomicfile.Rename(m.foundedDir(), m.DataDir())
}

// seed leaves the member's own files as they are, and writes any other database to scratch.
func (m Member) seed(ctx context.Context, source, scratch string) (seed, error) {
	switch source {
	case "":
		db := backend.NewDefaultBackend(quiet, scratch)
		store := mvcc.NewStore(quiet, db, &lease.FakeLessor{}, mvcc.StoreConfig{}) // for the buckets that it makes
		return seed{database: scratch}, errors.Join(store.Close(), db.Close())
	case m.Name:
		stored, err := readStored(m.DataDir())
		own := seed{database: stored.database, entries: stored.unapplied}
		if label := readLabel(m.DataDir()); label != nil {
			own.inherits = inheritance{label.Incarnation.Token: stored.end()}
		}
		return own, err
	}
	others, err := m.others()
	if err != nil {
		return seed{}, err
	}
	i := slices.IndexFunc(others.Members, func(peer etcdcluster.Member) bool { return peer.Name == source })
	if i < 0 {
		return seed{}, fmt.Errorf("shard %s has no member %s", m.Shard, source)
	}
	file, err := os.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return seed{}, err
	}
	return seed{database: scratch, summed: true}, errors.Join(others.Snapshot(ctx, others.Members[i], file), file.Close())
}

// checkRoom comes first, because etcd's libraries give up when a write fails.
func (m Member) checkRoom(database string) error {
	info, err := os.Stat(database)
	if err != nil {
		return err
	}
	free, err := defrag.FreeBytes(m.Volume)
	if needed := info.Size() + defrag.LogSegment; err == nil && free < needed {
		return fmt.Errorf("the volume of %s lacks %d MiB for a new data directory; enlarge it", m.Name, (needed-free)>>20+1)
	}
	return err
}
