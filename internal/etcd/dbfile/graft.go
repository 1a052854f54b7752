package dbfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

// Graft turns a seed into the database of a cluster that has just been founded empty, and syncs it.
//
// The seed keeps its keys and leases, but for the foreign keys. All else is taken from fresh, whose
// keys are put at its revision. That must lie above the seed's. No key is copied, so it is quick.
// The seed must come from Merge, or have passed Check.
func Graft(seed, fresh string, foreign func(key []byte) bool) (err error) {
	defer Survive(&err)()
	// The list of free pages is written, which saves etcd a pass over the file when it starts.
	db, err := bbolt.Open(seed, 0o600, &bbolt.Options{FreelistType: bbolt.FreelistMapType, Timeout: time.Second})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return View(fresh, func(from *bbolt.Tx) error {
		return db.Update(func(to *bbolt.Tx) error {
			start := Revision(from)
			if last := Revision(to); start <= last {
				return fmt.Errorf("the start revision %d is not above the data's, %d", start, last)
			}
			if err := forget(to.Bucket(schema.Key.Name()), foreign); err != nil {
				return err
			}
			if err := restamp(to.Bucket(schema.Key.Name()), from, start); err != nil {
				return err
			}
			return replaceCluster(to, from)
		})
	})
}

// forget deletes the whole history of some keys.
func forget(history *bbolt.Bucket, foreign func(key []byte) bool) error {
	var doomed [][]byte
	readAhead(history.Tx())
	err := history.ForEach(func(at, stored []byte) error {
		e, err := parse(at, stored)
		if len(e.Key) == 0 || foreign(e.Key) {
			doomed = append(doomed, bytes.Clone(at))
		}
		return err
	})
	for _, at := range doomed {
		err = errors.Join(err, history.Delete(at))
	}
	return err
}

func restamp(history *bbolt.Bucket, from *bbolt.Tx, revision int64) error {
	at := mvcc.Revision{Main: revision}
	return Live(context.Background(), from, func([]byte) bool { return true }, func(e Entry) error {
		stored, err := proto.Marshal(&mvccpb.KeyValue{Key: e.Key, Value: e.Value, CreateRevision: revision, ModRevision: revision, Version: 1})
		if err == nil {
			err = history.Put(mvcc.RevToBytes(at, mvcc.NewRevBytes()), stored)
		}
		at.Sub++
		return err
	})
}

// replaceCluster gives to every bucket of from, in place of its own, but for the keys and leases.
func replaceCluster(to, from *bbolt.Tx) error {
	isData := func(name []byte) bool {
		return bytes.Equal(name, schema.Key.Name()) || bytes.Equal(name, schema.Lease.Name())
	}
	var former [][]byte
	err := to.ForEach(func(name []byte, _ *bbolt.Bucket) error {
		former = append(former, bytes.Clone(name))
		return nil
	})
	for _, name := range slices.DeleteFunc(former, isData) {
		err = errors.Join(err, to.DeleteBucket(name))
	}
	if err != nil {
		return err
	}
	return from.ForEach(func(name []byte, source *bbolt.Bucket) error {
		bucket, err := to.CreateBucketIfNotExists(name)
		if err != nil || isData(name) {
			return err
		}
		return source.ForEach(bucket.Put)
	})
}
