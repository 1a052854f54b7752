package copier

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// These stay below what etcd takes in one transaction by default, with a note for each key and a checkpoint.
const maxKeys, maxBatchBytes = 63, 1 << 20

// batch is changes to distinct keys, because a transaction may write a key only once.
type batch struct {
	// notes has a write under written for each of ops.
	ops, notes []*pb.RequestOp
	index      map[string]int
	bytes      int
}

func size(kv *mvccpb.KeyValue) int { return 2*len(kv.Key) + len(kv.Value) }

// takes reports whether there is room for kv. An empty batch takes anything.
func (b *batch) takes(kv *mvccpb.KeyValue) bool {
	return len(b.ops) == 0 || len(b.ops) < maxKeys && b.bytes+size(kv) <= maxBatchBytes
}

// add replaces any earlier change to the key.
func (b *batch) add(kv *mvccpb.KeyValue, deleted bool) {
	key := string(kv.Key)
	op := etcdcluster.Put(key, kv.Value, kv.Lease)
	if deleted {
		op = etcdcluster.Delete(key)
	}
	b.bytes += size(kv)
	if i, again := b.index[key]; again {
		b.ops[i] = op
		return
	}
	if b.index == nil {
		b.index = map[string]int{}
	}
	b.index[key] = len(b.ops)
	b.ops, b.notes = append(b.ops, op), append(b.notes, etcdcluster.Put(written.Start+key, nil, 0))
}
