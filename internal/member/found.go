package member

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.uber.org/zap"

	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/record"
)

// found restores a snapshot that holds only the shard's identity, at the incarnation's start
// revision. Every founder gets the same contents, so they form one cluster in any order.
func (m Member) found(identity record.Identity) (err error) {
	work := filepath.Join(m.Volume, "founding")
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()

	seed, restored := filepath.Join(work, "seed.db"), filepath.Join(work, "data")
	revision, err := writeSeed(seed, identity)
	if err != nil {
		return err
	}
	if identity.Incarnation.Token == "" || identity.Incarnation.StartRevision <= revision {
		return fmt.Errorf("the plane's record gives shard %s no token or start revision", m.Shard)
	}
	if err := snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath:        seed,
		SkipHashCheck:       true,
		OutputDataDir:       restored,
		Name:                m.Name,
		PeerURLs:            []string{m.self().PeerURL},
		InitialCluster:      initialCluster(m.Peers),
		InitialClusterToken: identity.Incarnation.Token,
		RevisionBump:        uint64(identity.Incarnation.StartRevision - revision),
		MarkCompacted:       true,
	}); err != nil {
		return fmt.Errorf("make the data directory of %s: %w", m.Name, err)
	}
	if err := m.clearDataDir(); err != nil {
		return err
	}
	return atomicfile.Rename(restored, m.DataDir())
}

// writeSeed writes a database with the identity as its one key, and returns its revision.
func writeSeed(path string, identity record.Identity) (int64, error) {
	value, err := json.Marshal(identity)
	if err != nil {
		return 0, err
	}
	db := backend.NewDefaultBackend(zap.NewNop(), path)
	store := mvcc.NewStore(zap.NewNop(), db, &lease.FakeLessor{}, mvcc.StoreConfig{})
	revision := store.Put([]byte(record.IdentityKey), value, lease.NoLease)
	store.Commit()
	return revision, errors.Join(store.Close(), db.Close())
}
