package copier

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/router/trail"
)

// These stay below what etcd takes in one transaction by default, with a note for each key and a checkpoint.
const maxKeys, maxBatchBytes = 63, 1 << 20

// batch is changes to distinct keys, because a transaction may write a key only once.
type batch struct {
	changes []change
	index   map[string]int
	bytes   int
}

type change struct {
	*mvccpb.KeyValue
	deleted bool
}

func size(kv *mvccpb.KeyValue) int { return 2*len(kv.Key) + len(kv.Value) }

// takes reports whether there is room for kv. An empty batch takes anything.
func (b *batch) takes(kv *mvccpb.KeyValue) bool {
	return len(b.changes) == 0 || len(b.changes) < maxKeys && b.bytes+size(kv) <= maxBatchBytes
}

// add replaces any earlier change to the key.
func (b *batch) add(c change) {
	b.bytes += size(c.KeyValue)
	if i, again := b.index[string(c.Key)]; again {
		b.changes[i] = c
		return
	}
	if b.index == nil {
		b.index = map[string]int{}
	}
	b.index[string(c.Key)] = len(b.changes)
	b.changes = append(b.changes, c)
}

// writes returns the changes, and apart from them what they do to the trail.
func (b *batch) writes() (ops, notes []*pb.RequestOp) {
	for _, c := range b.changes {
		if c.deleted {
			ops, notes = append(ops, etcdcluster.Delete(string(c.Key))), append(notes, trail.Forget(c.Key))
		} else {
			ops, notes = append(ops, etcdcluster.Put(string(c.Key), c.Value, c.Lease)), append(notes, trail.Note(c.KeyValue))
		}
	}
	return ops, notes
}
