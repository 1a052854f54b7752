package dbfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

// Revise gives the live keys that are wanted the values that change returns, as one transaction at a
// revision above the database's. It does not sync. The database must have passed Check.
func Revise(ctx context.Context, database string, revision int64, wanted func(Entry) bool, change func(Entry) ([]byte, error)) (err error) {
	var places [][]byte
	if err := View(database, func(tx *bbolt.Tx) error {
		return Live(ctx, tx, func([]byte) bool { return true }, func(e Entry) error {
			if wanted(e) {
				places = append(places, bytes.Clone(e.at))
			}
			return nil
		})
	}); err != nil {
		return err
	}
	defer Survive(&err)()
	db, err := openUnsynced(database)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	for next := (mvcc.Revision{Main: revision}); len(places) > 0 && err == nil; {
		err = db.Update(func(tx *bbolt.Tx) error {
			history := tx.Bucket(schema.Key.Name())
			history.FillPercent = fillPercent
			for pending := 0; len(places) > 0 && pending < batchBytes; places = places[1:] {
				stored, err := revised(places[0], history.Get(places[0]), revision, change)
				if err = cmp.Or(err, context.Cause(ctx)); err != nil {
					return err
				}
				if err := history.Put(mvcc.RevToBytes(next, mvcc.NewRevBytes()), stored); err != nil {
					return err
				}
				next.Sub++
				pending += len(stored)
			}
			return nil
		})
	}
	return err
}

func revised(at, stored []byte, revision int64, change func(Entry) ([]byte, error)) ([]byte, error) {
	var kv mvccpb.KeyValue
	e, err := parse(at, stored)
	if err = cmp.Or(err, proto.Unmarshal(stored, &kv)); err != nil {
		return nil, err
	}
	if kv.Value, err = change(e); err != nil {
		return nil, err
	}
	kv.ModRevision = revision
	kv.Version++
	return proto.Marshal(&kv)
}
