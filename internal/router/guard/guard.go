// Package guard ties each of a router's requests to what the router last read of a shard's routing keys.
//
// Whoever changes a key in the folder also writes Key, in the same transaction. A request carries a
// comparison of Key's revision, which etcd orders against every write. So a router that is late, cut
// off or newly started can do no harm, and routers need not know of each other.
package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

const (
	// Key has no value, and does not exist until it is first written.
	Key = "shardplane/routing"
	// Folder begins the keys that each hold a Rule.
	Folder = Key + "/"
	// Format is the version of a Rule's stored form.
	Format = 1
)

// Rule is what one routing key tells routers at this shard.
type Rule struct {
	Format int `json:"format"`
	// Keys must be neither read nor written. With Move they are its fence, which the move's ballot may make void.
	Keys keyspace.Ranges `json:"keys,omitempty"`
	Move int             `json:"move,omitempty"`
	// Member is the ID of one that is about to stop.
	Member uint64 `json:"member,omitempty"`
	// Hold puts compaction off.
	Hold bool `json:"hold,omitempty"`
	// Arrival opens a move's destination.
	Arrival *Arrival `json:"arrival,omitempty"`
}

// Arrival says where a shard's kinds have come from.
type Arrival struct {
	// The revisions after Start and through End are the copy's, and no client is to see them as events.
	Start   int64    `json:"start"`
	End     int64    `json:"end"`
	Origins []Origin `json:"origins,omitempty"`
}

// Copied reports whether a revision is one of the copy's. A shard without an arrival has none.
func (a *Arrival) Copied(revision int64) bool {
	return a != nil && a.Start < revision && revision <= a.End
}

// Origin is a shard that has the history of some keys, through a revision.
type Origin struct {
	Shard      string          `json:"shard"`
	Generation int             `json:"generation"`
	Revision   int64           `json:"revision"`
	Keys       keyspace.Ranges `json:"keys"`
}

// Origin returns that of a key, or the zero value.
func (a *Arrival) Origin(key []byte) Origin {
	for _, o := range a.Origins {
		if o.Keys.Has(string(key)) {
			return o
		}
	}
	return Origin{}
}

// Encode returns the stored form, in this release's format.
func (r Rule) Encode() []byte {
	r.Format = Format
	data, _ := json.Marshal(r) // it has only strings and numbers
	return data
}

// Put returns the writes that set a routing key.
func Put(name string, r Rule, lease int64) []*pb.RequestOp {
	return []*pb.RequestOp{etcdcluster.Put(Folder+name, r.Encode(), lease), etcdcluster.Put(Key, nil, 0)}
}

// FenceName names the routing key of a move's fence.
func FenceName(move int) string { return fmt.Sprint("fence-", move) }

// State is a shard's routing keys, as they were read.
type State struct {
	// Revision is that of Key's last write, or zero.
	Revision int64
	// Closures are the rules that have keys.
	Closures []Rule
	Leaving  []uint64
	Held     bool
	Arrival  *Arrival
}

// Same reports whether two readings of one shard agree. A key that expires leaves Revision as it was.
func (s State) Same(other State) bool {
	return s.Revision == other.Revision && len(s.Closures) == len(other.Closures) && s.Held == other.Held
}

// Closes reports whether a key is closed, though the fence of one move is void. Zero stands for none.
func (s State) Closes(key []byte, void int) bool {
	return slices.ContainsFunc(s.Closures, func(r Rule) bool { return (void == 0 || r.Move != void) && r.Keys.Has(string(key)) })
}

// Fenced reports whether the shard has a move's fence.
func (s State) Fenced(move int) bool {
	return slices.ContainsFunc(s.Closures, func(r Rule) bool { return r.Move == move })
}

// Read asks for the routing keys.
func Read() *pb.RangeRequest {
	return &pb.RangeRequest{Key: []byte(Key), RangeEnd: []byte(keyspace.Folder(Key).End)}
}

// Fetch reads the routing keys at a revision, or now if that is 0. It also returns the shard's revision,
// which has every write that was acknowledged before the call.
func Fetch(ctx context.Context, conn *grpc.ClientConn, revision int64, timeout time.Duration) (State, int64, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request := Read()
	request.Revision = revision
	answer, err := pb.NewKVClient(conn).Range(ctx, request)
	return Parse(answer), answer.GetHeader().GetRevision(), err
}

// ReadOp is Read within a transaction.
func ReadOp() *pb.RequestOp { return etcdcluster.Read(Read()) }

// Parse reads the answer to Read. A rule that this release cannot understand closes everything.
func Parse(answer *pb.RangeResponse) (s State) {
	for _, kv := range answer.GetKvs() {
		if string(kv.Key) == Key {
			s.Revision = kv.ModRevision
			continue
		}
		var r Rule
		if json.Unmarshal(kv.Value, &r) != nil || r.Format != Format {
			r = Rule{Keys: keyspace.Ranges{}.Others()}
		}
		if len(r.Keys) > 0 {
			s.Closures = append(s.Closures, r)
		}
		if r.Member != 0 {
			s.Leaving = append(s.Leaving, r.Member)
		}
		s.Held, s.Arrival = s.Held || r.Hold, cmp.Or(s.Arrival, r.Arrival)
	}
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
