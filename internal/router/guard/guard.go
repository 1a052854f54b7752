// Package guard ties each of a router's requests to what the router last read of a shard's routing keys.
//
// Whoever changes a key in the folder also writes Key, in the same transaction. A request carries a
// comparison of Key's revision, which etcd orders against every write. So a router that is late, cut
// off or newly started can do no harm, and routers need not know of each other.
package guard

import (
	"encoding/json"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

const (
	// Key has no value, and does not exist until it is first written.
	Key = "shardplane/routing"
	// Folder begins the keys that each hold a Closure.
	Folder = Key + "/"
	// Format is the version of a Closure's stored form.
	Format = 1
)

// Closure is what routers must keep away from at this shard.
type Closure struct {
	Format int `json:"format"`
	// Keys must be neither read nor written.
	Keys keyspace.Ranges `json:"keys,omitempty"`
	// Member is the ID of one that is about to stop.
	Member uint64 `json:"member,omitempty"`
}

// State is a shard's routing keys, as they were read.
type State struct {
	// Revision is that of Key's last write, or zero.
	Revision int64
	Closed   keyspace.Ranges
	Leaving  []uint64
}

// Read asks for the routing keys.
func Read() *pb.RangeRequest {
	return &pb.RangeRequest{Key: []byte(Key), RangeEnd: []byte(keyspace.Folder(Key).End)}
}

// ReadOp is Read within a transaction.
func ReadOp() *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: Read()}}
}

// Parse reads the answer to Read. A closure that this release cannot understand closes everything.
func Parse(answer *pb.RangeResponse) (s State) {
	var closed []keyspace.Range
	for _, kv := range answer.GetKvs() {
		if string(kv.Key) == Key {
			s.Revision = kv.ModRevision
			continue
		}
		var c Closure
		if json.Unmarshal(kv.Value, &c) != nil || c.Format != Format {
			c.Keys = keyspace.Ranges{}.Others()
		}
		if closed = append(closed, c.Keys...); c.Member != 0 {
			s.Leaving = append(s.Leaving, c.Member)
		}
	}
	s.Closed = keyspace.Union(closed...)
	return s
}

// Unchanged holds while the routing keys are as they were read.
func (s State) Unchanged() *pb.Compare { return etcdcluster.WrittenAt(Key, s.Revision) }

// Barrier makes sure that no request which carries s is applied after it, wherever one is still on its
// way. It writes at most once for each state, and its last response is the answer to Read.
func (s State) Barrier() *pb.TxnRequest {
	return &pb.TxnRequest{
		Compare: []*pb.Compare{s.Unchanged()},
		Success: []*pb.RequestOp{etcdcluster.Put(Key, nil, 0), ReadOp()},
		Failure: []*pb.RequestOp{ReadOp()},
	}
}
