package dbfile

import (
	"cmp"
	"encoding/binary"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/lease/leasepb"
	"google.golang.org/protobuf/proto"
)

// tombstone ends the place of a deletion in etcd's history.
const tombstone = 't'

// Appender adds changes to a seed, each at its own revision. A key's changes must have rising
// revisions, in whatever order they come. Only what Merge makes of the result is fit for etcd.
type Appender struct{ merger }

// NewAppender opens a seed that Merge has written. The caller must Close it.
func NewAppender(seed string) (*Appender, error) {
	db, err := openUnsynced(seed)
	if err != nil {
		return nil, err
	}
	// Its places lie after any that Merge has given out within a revision.
	a := &Appender{merger{db: db, count: 1 << 40}}
	if err := a.begin(); err != nil {
		return nil, cmp.Or(err, db.Close())
	}
	return a, nil
}

// Add takes the seconds of the key's lease, in case the seed lacks that.
func (a *Appender) Add(kv *mvccpb.KeyValue, deleted bool, leaseSeconds int64) error {
	if id := binary.BigEndian.AppendUint64(nil, uint64(kv.Lease)); kv.Lease != 0 && a.leases.Get(id) == nil {
		lease, err := proto.Marshal(&leasepb.Lease{ID: kv.Lease, TTL: leaseSeconds})
		if err = cmp.Or(err, a.leases.Put(id, lease)); err != nil {
			return err
		}
	}
	stored, err := proto.Marshal(kv)
	if err != nil {
		return err
	}
	at := a.place(kv.ModRevision)
	if deleted {
		at = append(at, tombstone)
	}
	return a.put(at, stored)
}

// Close writes what is left. It does not sync.
func (a *Appender) Close() error { return cmp.Or(a.tx.Commit(), a.db.Close()) }
