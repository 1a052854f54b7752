package member

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/protobuf/proto"

	"github.com/shardplane/shardplane/internal/etcd/dbfile"
)

// stored is the data of a member that does not run.
type stored struct {
	database string
	// revision is the database's. The unapplied entries may add to it.
	revision  int64
	unapplied []*raftpb.Entry
	// term and index are those of the last entry, logged or applied.
	term, index uint64
}

// readStored reads all of a data directory, and fails if any of it is damaged. It writes nothing.
func readStored(dataDir string) (s stored, err error) {
	defer dbfile.Survive(&err)()
	snapshots, err := wal.ValidSnapshotEntries(quiet, logDir(dataDir))
	if err != nil || len(snapshots) == 0 {
		return s, errors.Join(errors.New("its log cannot be read"), err)
	}
	snapshot := snapshots[len(snapshots)-1]
	log, err := wal.OpenForRead(quiet, logDir(dataDir), snapshot)
	if err != nil {
		return s, err
	}
	_, _, entries, err := log.ReadAll()
	_ = log.Close() // it always fails for a log that is only read
	if err == nil {
		err = checkTears(logDir(dataDir))
	}
	if err != nil {
		return s, fmt.Errorf("its log cannot be read: %w", err)
	}

	// etcd may have ended between getting a leader's database and putting it in place.
	s.database = filepath.Join(filepath.Dir(databaseFile(dataDir)), fmt.Sprintf("%016x.snap.db", snapshot.GetIndex()))
	if _, err := os.Stat(s.database); err != nil {
		s.database = databaseFile(dataDir)
	}
	var applied, appliedTerm uint64
	if err := dbfile.View(s.database, func(tx *bbolt.Tx) error {
		meta := tx.Bucket(schema.Meta.Name())
		s.revision, applied = dbfile.Revision(tx), binary.BigEndian.Uint64(meta.Get(schema.MetaConsistentIndexKeyName))
		if term := meta.Get(schema.MetaTermKeyName); term != nil {
			appliedTerm = binary.BigEndian.Uint64(term)
		}
		return walk(tx)
	}); err != nil {
		return s, fmt.Errorf("its database cannot be read: %w", err)
	}
	if applied < snapshot.GetIndex() {
		return s, errors.New("its database is older than the start of its log")
	}
	s.term, s.index = snapshot.GetTerm(), snapshot.GetIndex()
	for _, entry := range entries {
		if s.term, s.index = entry.GetTerm(), entry.GetIndex(); s.index > applied {
			s.unapplied = append(s.unapplied, entry)
		}
	}
	// A follower may apply an entry before it has logged it.
	if applied > s.index {
		s.term, s.index = max(s.term, appliedTerm), applied
	}
	return s, nil
}

// StoredRevision is that of the database of a member that does not run, or zero.
func (m Member) StoredRevision() int64 { return storedRevision(m.DataDir()) }

func storedRevision(dataDir string) (revision int64) {
	_ = dbfile.View(databaseFile(dataDir), func(tx *bbolt.Tx) error {
		revision = dbfile.Revision(tx)
		return nil
	})
	return revision
}

// walk touches every page, and decodes every key as etcd does when it starts.
func walk(tx *bbolt.Tx) error {
	return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
		return bucket.ForEach(func(_, value []byte) error {
			if string(name) != string(schema.Key.Name()) {
				return nil
			}
			return proto.Unmarshal(value, &mvccpb.KeyValue{})
		})
	})
}

// quiet is the logger for etcd's libraries. What they call fatal would otherwise end the process without a word.
var quiet = zap.NewNop().WithOptions(zap.WithFatalHook(zapcore.WriteThenPanic))
