package dbfile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/lease/leasepb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

// batchBytes is how much one transaction holds in memory.
const batchBytes = 8 << 20

// fillPercent is how full etcd makes its pages.
const fillPercent = 0.9

// Source is the part of a database that goes into a seed. The database must have passed Check.
type Source struct {
	Database string
	Wanted   func(key []byte) bool
	// At, if set, is the revision to take. Any later snapshot of the cluster then gives the same keys and leases.
	At int64
	// LeaseMargin is how many seconds longer each lease is to last.
	LeaseMargin int64
}

// ErrNoSuchRevision means that a database does not have the one that is asked for.
var ErrNoSuchRevision = errors.New("the revision has been compacted away, or is of another history")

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
			at := cmp.Or(source.At, Revision(from))
			if at < compactedTo(from) || at > Revision(from) {
				return ErrNoSuchRevision
			}
			return liveAt(ctx, from, at, source.Wanted, func(e Entry) error {
				return cmp.Or(m.addLease(e.lease, from.Bucket(schema.Lease.Name()), source.LeaseMargin), m.add(e))
			})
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

// addLease gives one that has ended at the source only the margin, if there is one.
func (m *merger) addLease(id int64, from *bbolt.Bucket, margin int64) error {
	if id == 0 {
		return nil
	}
	key := binary.BigEndian.AppendUint64(nil, uint64(id))
	var stored []byte
	if from != nil {
		stored = from.Get(key)
	}
	if m.leases.Get(key) != nil || stored == nil && margin == 0 {
		return nil
	}
	var lease leasepb.Lease
	if err := proto.Unmarshal(stored, &lease); err != nil {
		return err
	}
	if lease.ID, lease.TTL = id, lease.TTL+margin; lease.RemainingTTL > 0 {
		lease.RemainingTTL += margin
	}
	stored, err := proto.Marshal(&lease)
	return cmp.Or(err, m.leases.Put(key, stored))
}

func (m *merger) add(e Entry) error { return m.put(m.place(e.Revision()), bytes.Clone(e.stored)) }

// place is a new one each time. Two sources can have used one revision, and then read as one transaction of two keys.
func (m *merger) place(revision int64) []byte {
	m.count++
	return mvcc.RevToBytes(mvcc.Revision{Main: revision, Sub: m.count}, mvcc.NewRevBytes())
}

func (m *merger) put(at, stored []byte) error {
	if err := m.keys.Put(at, stored); err != nil {
		return err
	}
	if m.pending += len(stored); m.pending < batchBytes {
		return nil
	}
	return m.commit()
}
