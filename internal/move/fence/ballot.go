package fence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Deadline is how long a fence may stand without a commit. It leaves a controller time to renew
// its Lease, for which it has ten seconds.
const Deadline = 3 * time.Second

// Ballot is where one move is decided: keys in the default shard that it starts from. That shard is
// never in memory, and outlasts the move's last fence.
type Ballot struct {
	Conn *grpc.ClientConn
	// Layout is the one that the move leads to, and Arbiter is the record's.
	Layout  int
	Arbiter string
}

// The ballot's keys. The verdict and the snapshots are written once. The ticket expires.
const verdictKey, termKey, ticketKey, snapshotsKey, progressKey = "verdict", "term", "ticket", "snapshots", "progress"

func folderOf(layout int) string           { return fmt.Sprintf("shardplane/move/%d", layout) }
func keyOf(layout int, name string) string { return folderOf(layout) + "/" + name }
func (b Ballot) key(name string) string    { return keyOf(b.Layout, name) }

// Verdict is the end of all doubt about a move.
type Verdict struct {
	Committed bool `json:"committed"`
	// Reason says why it was given up.
	Reason string     `json:"reason,omitempty"`
	Cut    record.Cut `json:"cut,omitempty"`
	// FencedAt is when the pause began that ended in the commit.
	FencedAt time.Time `json:"fencedAt,omitzero"`
}

// Step names what a mover does next.
type Step string

// The steps, in order. The fence stands from Draining on, and the commit comes before Opening.
const (
	Connecting Step = "connecting"
	Seeding    Step = "seeding"
	Founding   Step = "founding"
	Comparing  Step = "comparing"
	Following  Step = "following"
	Fencing    Step = "fencing"
	Draining   Step = "draining"
	Committing Step = "committing"
	Opening    Step = "opening"
	Finished   Step = "finished"
)

// Progress is the mover's latest word.
type Progress struct {
	At   time.Time `json:"at"`
	Step Step      `json:"step"`
	// Since is when that step began.
	Since time.Time `json:"since,omitzero"`
	// Problem is why the last attempt failed.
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
	// Snapshots has, for each source, the revision that the destinations' seeds are of.
	Snapshots map[string]int64
	// Ticket is true while the mover may commit.
	Ticket bool
	// Lost is true if the shard has been rebuilt, which may have cost it a commit. All else is then unset.
	Lost bool
	// identity is the revision of the shard's, which a rebuild changes.
	identity int64
}

// Holds reports whether the sources' fences must stand.
func (s State) Holds() bool {
	return s.Lost || s.Verdict == nil && s.Ticket || s.Verdict != nil && s.Verdict.Committed
}

// Read returns the state, with a quorum.
func (b Ballot) Read(ctx context.Context) (s State, _ error) {
	got, err := txn(ctx, b.Conn, nil, read(keyspace.Key(record.IdentityKey)), read(keyspace.Folder(folderOf(b.Layout))))
	if err != nil {
		return s, failed("read the move's state", err)
	}
	var identity record.Identity
	for _, answer := range got.Responses {
		for _, kv := range answer.GetResponseRange().Kvs {
			switch string(kv.Key) {
			case record.IdentityKey:
				err, s.identity = errors.Join(err, json.Unmarshal(kv.Value, &identity)), kv.ModRevision
			case b.key(verdictKey):
				err = errors.Join(err, json.Unmarshal(kv.Value, &s.Verdict))
			case b.key(progressKey):
				err = errors.Join(err, json.Unmarshal(kv.Value, &s.Progress))
			case b.key(snapshotsKey):
				err = errors.Join(err, json.Unmarshal(kv.Value, &s.Snapshots))
			case b.key(ticketKey):
				s.Ticket = true
			}
		}
	}
	if b.Arbiter != "" && identity.Incarnation.Token != b.Arbiter {
		s = State{Lost: true}
	}
	return s, failed("read the move's state", err)
}

// ErrOvertaken means that the move has been decided, another mover has taken it over, or the ticket has expired.
var ErrOvertaken = errors.New("the move has been decided or taken over, or its pause has run out")

// whileUndecided writes only if there is no verdict and all else holds.
func (b Ballot) whileUndecided(ctx context.Context, also []*pb.Compare, ops ...*pb.RequestOp) (revision int64, _ error) {
	done, err := txn(ctx, b.Conn, append(also, etcdcluster.WrittenAt(b.key(verdictKey), 0)), ops...)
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
	_, err := txn(ctx, b.Conn, nil, etcdcluster.Put(b.key(progressKey), encode(p), 0))
	return failed("report the pause", err)
}
