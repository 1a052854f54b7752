// Package dbfile reads, splits and joins the databases of etcd members that do not run.
//
// A seed is a database of which only the keys and their leases count. Members, users, alarms and
// versions belong to one cluster, so a seed fits any etcd 3, whichever wrote it.
package dbfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Survive makes an error of the panics and memory faults with which etcd's libraries meet damaged files.
func Survive(err *error) (deferred func()) {
	before := debug.SetPanicOnFault(true)
	return func() {
		debug.SetPanicOnFault(before)
		if cause := recover(); cause != nil {
			*err = fmt.Errorf("%v", cause)
		}
	}
}

// View reads a database. One that came from elsewhere must pass Check first.
func View(database string, read func(*bbolt.Tx) error) (err error) {
	defer Survive(&err)()
	db, err := bbolt.Open(database, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Bucket(schema.Key.Name()) == nil || tx.Bucket(schema.Meta.Name()) == nil {
			return errors.New("it is not a database of etcd 3")
		}
		return read(tx)
	})
}

// Revision is the one at which etcd would go on.
func Revision(tx *bbolt.Tx) (revision int64) {
	if last, _ := tx.Bucket(schema.Key.Name()).Cursor().Last(); last != nil {
		revision = mvcc.BytesToRev(last).Main
	}
	return max(revision, compactedTo(tx))
}

func compactedTo(tx *bbolt.Tx) int64 {
	if compacted := tx.Bucket(schema.Meta.Name()).Get(schema.ScheduledCompactKeyName); compacted != nil {
		return mvcc.BytesToRev(compacted).Main
	}
	return 0
}

// Entry is a key as it was at one revision. It is valid only within its transaction.
type Entry struct {
	Key, Value []byte
	lease      int64
	// at is the revision as the database spells it, and stored is all of the above as it does.
	at, stored []byte
}

// Revision is the one at which the key was written or deleted.
func (e Entry) Revision() int64 { return mvcc.BytesToRev(e.at).Main }

// Deleted reports whether the entry ends its key.
func (e Entry) Deleted() bool { return mvcc.IsTombstone(e.at) }

// The fields of mvccpb.KeyValue.
const keyField, valueField, leaseField = 1, 5, 6

// parse does not copy the value, as proto.Unmarshal would, nor touch the pages that hold it.
func parse(at, stored []byte) (Entry, error) {
	e := Entry{at: at, stored: stored}
	for rest := stored; len(rest) > 0; {
		number, kind, size := protowire.ConsumeField(rest)
		if size < 0 || !number.IsValid() {
			return e, fmt.Errorf("the entry of revision %d is damaged", mvcc.BytesToRev(at).Main)
		}
		_, _, tag := protowire.ConsumeTag(rest)
		switch body := rest[tag:size]; {
		case number == keyField && kind == protowire.BytesType:
			e.Key, _ = protowire.ConsumeBytes(body)
		case number == valueField && kind == protowire.BytesType:
			e.Value, _ = protowire.ConsumeBytes(body)
		case number == leaseField && kind == protowire.VarintType:
			id, _ := protowire.ConsumeVarint(body)
			e.lease = int64(id)
		}
		rest = rest[size:]
	}
	return e, nil
}

// Live visits the wanted keys that exist, oldest first. It remembers 16 bytes of each key.
func Live(ctx context.Context, tx *bbolt.Tx, wanted func(key []byte) bool, visit func(Entry) error) error {
	return liveAt(ctx, tx, math.MaxInt64, wanted, visit)
}

// liveAt is Live for an earlier revision, which must not have been compacted away.
func liveAt(ctx context.Context, tx *bbolt.Tx, revision int64, wanted func(key []byte) bool, visit func(Entry) error) error {
	seeds, seen := [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, sets.New[[2]uint64]()
	var live []bool
	readAhead(tx)
	history := tx.Bucket(schema.Key.Name()).Cursor()
	for at, stored := history.Last(); at != nil; at, stored = history.Prev() {
		e, err := parse(at, stored)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		id := [2]uint64{maphash.Bytes(seeds[0], e.Key), maphash.Bytes(seeds[1], e.Key)}
		newest := len(e.Key) > 0 && e.Revision() <= revision && !seen.Has(id) && wanted(e.Key)
		if live = append(live, newest && !mvcc.IsTombstone(at)); newest {
			seen.Insert(id)
		}
	}
	at, stored := history.First()
	for _, is := range slices.Backward(live) {
		if is {
			e, _ := parse(at, stored) // it was read above
			if err := cmp.Or(context.Cause(ctx), visit(e)); err != nil {
				return err
			}
		}
		at, stored = history.Next()
	}
	return nil
}

// History visits each write and deletion of the wanted keys that has not been compacted away, oldest first.
func History(ctx context.Context, tx *bbolt.Tx, wanted func(key []byte) bool, visit func(Entry)) error {
	readAhead(tx)
	return tx.Bucket(schema.Key.Name()).ForEach(func(at, stored []byte) error {
		e, err := parse(at, stored)
		if err == nil && wanted(e.Key) {
			visit(e)
		}
		return cmp.Or(err, context.Cause(ctx))
	})
}
