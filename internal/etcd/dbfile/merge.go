package dbfile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

// batchBytes is how much one transaction holds in memory.
const batchBytes = 8 << 20

// fillPercent is how full etcd makes its pages.
const fillPercent = 0.9

// Source is the part of a database that goes into a seed. The database must have passed Check.
type Source struct {
	Database string
	Wanted   func(key []byte) bool
}

// Merge writes a new seed with the live keys of the sources, which must not share any. No byte of
// another key gets into it, and each key keeps its revision. It is not synced.
func Merge(ctx context.Context, seed string, sources ...Source) (size int64, err error) {
	defer Survive(&err)()
	db, err := openUnsynced(seed)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	m := merger{db: db}
	defer m.abandon()
	if err := m.begin(); err != nil {
		return 0, err
	}
	for _, source := range sources {
		if err := View(source.Database, func(from *bbolt.Tx) error {
			return Live(ctx, from, source.Wanted, func(e Entry) error { return m.add(e, from.Bucket(schema.Lease.Name())) })
		}); err != nil {
			return 0, err
		}
	}
	if err := m.commit(); err != nil {
		return 0, err
	}
	return m.tx.Size(), nil
}

func openUnsynced(database string) (*bbolt.DB, error) {
	return bbolt.Open(database, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType})
}

type merger struct {
	db           *bbolt.DB
	tx           *bbolt.Tx
	keys, leases *bbolt.Bucket
	count        int64
	pending      int
}

func (m *merger) begin() (err error) {
	if m.tx, err = m.db.Begin(true); err != nil {
		return err
	}
	for _, name := range [][]byte{schema.Key.Name(), schema.Lease.Name(), schema.Meta.Name()} {
		if _, err := m.tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	m.keys, m.leases, m.pending = m.tx.Bucket(schema.Key.Name()), m.tx.Bucket(schema.Lease.Name()), 0
	m.keys.FillPercent = fillPercent
	return nil
}

func (m *merger) commit() error {
	if err := m.tx.Commit(); err != nil {
		return err
	}
	return m.begin()
}

func (m *merger) abandon() {
	if m.tx != nil {
		_ = m.tx.Rollback() // it may have ended already
	}
}

func (m *merger) add(e Entry, leases *bbolt.Bucket) error {
	// Two sources can have used one revision. They then read as one transaction of two keys.
	m.count++
	at := mvcc.RevToBytes(mvcc.Revision{Main: mvcc.BytesToRev(e.at).Main, Sub: m.count}, mvcc.NewRevBytes())
	if err := m.keys.Put(at, bytes.Clone(e.stored)); err != nil {
		return err
	}
	if id := binary.BigEndian.AppendUint64(nil, uint64(e.lease)); e.lease != 0 && leases != nil && leases.Get(id) != nil {
		if err := m.leases.Put(id, bytes.Clone(leases.Get(id))); err != nil {
			return err
		}
	}
	if m.pending += len(e.stored); m.pending < batchBytes {
		return nil
	}
	return m.commit()
}
