// Package trail keeps the revisions that clients know of keys which a mover has written.
//
// A key that changes during a move gets another revision at the destination, since etcd cannot be told which
// to give. A note beside it has the original, and routers show that one until the key is next written.
package trail

import (
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// Folder has the notes, in the order of their keys. Their format is that of the shard's guard.Arrival.
var Folder = keyspace.Folder("shardplane/trail")

// Note returns the write that keeps a key's revision. It counts only while the key has a revision of the copy's.
func Note(kv *mvccpb.KeyValue) *pb.RequestOp {
	return etcdcluster.Put(Folder.Start+string(kv.Key), strconv.AppendInt(nil, kv.ModRevision, 10), 0)
}

// Forget returns the deletion of a key's note.
func Forget(key []byte) *pb.RequestOp { return etcdcluster.Delete(Folder.Start + string(key)) }

// NotesOf returns where the notes of some keys are.
func NotesOf(keys keyspace.Range) keyspace.Range {
	if keys.End == keyspace.Edge {
		return keyspace.Range{Start: Folder.Start + keys.Start, End: Folder.End}
	}
	return keyspace.Range{Start: Folder.Start + keys.Start, End: Folder.Start + keys.End}
}

// Key returns the key that a note is about.
func Key(note *mvccpb.KeyValue) []byte { return note.Key[len(Folder.Start):] }

// Original returns the revision in a note, or the key's own if the note has none.
func Original(note *mvccpb.KeyValue, own int64) int64 {
	if revision, err := strconv.ParseInt(string(note.GetValue()), 10, 64); err == nil && revision > 0 {
		return revision
	}
	return own
}
