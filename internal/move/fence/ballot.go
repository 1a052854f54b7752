package fence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// Deadline is how long a fence may stand without a commit. It leaves a controller time to renew
// its Lease, for which it has ten seconds.
const Deadline = 5 * time.Second

// staleAfter is how long a copy counts as current after the mover last said so. An apiserver that
// stands by on older Services would, after a minute, free the addresses of those that it lacks.
const staleAfter = 30 * time.Second

// Stale is the reason to give up a move whose copy is not current once its apiservers run.
const Stale = "the copy fell behind while the new apiservers were running on it"

// callTimeout is for one request that is small.
const callTimeout = 5 * time.Second

// Ballot is where one move is decided: keys in the default shard that it starts from. That shard is
// never in memory, and outlasts the move's last fence.
type Ballot struct {
	Conn *grpc.ClientConn
	// Layout is the one that the move leads to.
	Layout int
}

// The ballot's keys. The verdict is written once and stays. The ticket and current expire.
const verdictKey, termKey, ticketKey, currentKey, progressKey = "verdict", "term", "ticket", "current", "progress"

func (b Ballot) folder() string         { return fmt.Sprintf("shardplane/move/%d", b.Layout) }
func (b Ballot) key(name string) string { return b.folder() + "/" + name }

// Verdict is the end of all doubt about a move.
type Verdict struct {
	Committed bool `json:"committed"`
	// Reason says why it was given up.
	Reason string `json:"reason,omitempty"`
	// FencedAt is when the pause began that ended in the commit.
	FencedAt time.Time `json:"fencedAt,omitzero"`
}

// Progress is the mover's latest word.
type Progress struct {
	At   time.Time `json:"at"`
	Step string    `json:"step"`
	// Problem is why the last attempt failed, or what this one waits for.
	Problem string        `json:"problem,omitempty"`
	Keys    int64         `json:"keys"`
	Lag     int64         `json:"lag"`
	Pause   time.Duration `json:"pause,omitempty"`
}

// State is a ballot at one revision.
type State struct {
	// Verdict is nil while the move is undecided.
	Verdict  *Verdict
	Progress Progress
	// Ticket is true while the mover may commit. Current is true if it has lately had a whole, fresh copy.
	Ticket, Current bool
}

// Holds reports whether the sources' fences must stand.
func (s State) Holds() bool {
	return s.Verdict == nil && s.Ticket || s.Verdict != nil && s.Verdict.Committed
}

// Read returns the state, with a quorum.
func (b Ballot) Read(ctx context.Context) (s State, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	all := keyspace.Folder(b.folder())
	got, err := pb.NewKVClient(b.Conn).Range(ctx, &pb.RangeRequest{Key: []byte(all.Start), RangeEnd: []byte(all.End)})
	for _, kv := range got.GetKvs() {
		switch string(kv.Key) {
		case b.key(verdictKey):
			err = errors.Join(err, json.Unmarshal(kv.Value, &s.Verdict))
		case b.key(progressKey):
			err = errors.Join(err, json.Unmarshal(kv.Value, &s.Progress))
		case b.key(ticketKey):
			s.Ticket = true
		case b.key(currentKey):
			s.Current = true
		}
	}
	return s, failed("read the move's state", err)
}

// ErrOvertaken means that the move has been decided, another mover has taken it over, or the ticket has expired.
var ErrOvertaken = errors.New("the move has been decided or taken over, or its pause has run out")

// whileUndecided writes only if there is no verdict and all else holds.
func (b Ballot) whileUndecided(ctx context.Context, also []*pb.Compare, ops ...*pb.RequestOp) (revision int64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	done, err := pb.NewKVClient(b.Conn).Txn(ctx, &pb.TxnRequest{Compare: append(also, etcdcluster.WrittenAt(b.key(verdictKey), 0)), Success: ops})
	if err == nil && !done.Succeeded {
		return 0, ErrOvertaken
	}
	return done.GetHeader().GetRevision(), failed("write the move's state", err)
}

// GiveUp decides against the move, unless it has been decided. Read says which.
func (b Ballot) GiveUp(ctx context.Context, reason string) error {
	_, err := b.whileUndecided(ctx, nil, etcdcluster.Put(b.key(verdictKey), encode(Verdict{Reason: reason}), 0))
	if errors.Is(err, ErrOvertaken) {
		return nil
	}
	return err
}

// Finish leaves the mover's last word on a move that has been committed.
func (b Ballot) Finish(ctx context.Context, p Progress) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := pb.NewKVClient(b.Conn).Put(ctx, &pb.PutRequest{Key: []byte(b.key(progressKey)), Value: encode(p)})
	return failed("report the pause", err)
}

func encode[T Verdict | Progress | note](value T) []byte {
	data, _ := json.Marshal(value) // none holds anything that can fail
	return data
}

func failed(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", what, rpctypes.Error(err))
}
