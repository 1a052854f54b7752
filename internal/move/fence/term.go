package fence

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Term is one mover's hold on a move. A later one ends it, and so does a rebuild of the ballot's shard.
type Term struct {
	Ballot
	// Number is higher than that of every earlier term.
	Number   int64
	identity int64
}

// Claim begins a term on a ballot that was in that state, and voids the ticket of the one before.
func (b Ballot) Claim(ctx context.Context, s State) (Term, error) {
	intact := etcdcluster.WrittenAt(record.IdentityKey, s.identity)
	number, err := b.whileUndecided(ctx, []*pb.Compare{intact}, etcdcluster.Put(b.key(termKey), nil, 0), etcdcluster.Delete(b.key(ticketKey)))
	return Term{b, number, s.identity}, err
}

func (t Term) lasts(also ...*pb.Compare) []*pb.Compare {
	return append(also, etcdcluster.WrittenAt(t.key(termKey), t.Number), etcdcluster.WrittenAt(record.IdentityKey, t.identity))
}

// Report publishes progress.
func (t Term) Report(ctx context.Context, p Progress) error {
	_, err := t.whileUndecided(ctx, t.lasts(), etcdcluster.Put(t.key(progressKey), encode(p), 0))
	return err
}

// FixSnapshots settles State.Snapshots for good, so that all founders get the same seed from whichever mover.
func (t Term) FixSnapshots(ctx context.Context, revisions map[string]int64) error {
	key := t.key(snapshotsKey)
	_, err := t.whileUndecided(ctx, t.lasts(etcdcluster.WrittenAt(key, 0)), etcdcluster.Put(key, encode(revisions), 0))
	return err
}

// Ticket is the right to raise fences and to commit. etcd itself ends it at the Deadline, so no
// two clocks need agree: once a router sees it gone, no commit can follow.
type Ticket struct {
	Term
	revision int64
}

// Open takes a ticket.
func (t Term) Open(ctx context.Context) (Ticket, error) {
	lease, err := grant(ctx, t.Conn, Deadline)
	if err != nil {
		return Ticket{}, err
	}
	revision, err := t.whileUndecided(ctx, t.lasts(), etcdcluster.Put(t.key(ticketKey), nil, lease))
	return Ticket{t, revision}, err
}

// Commit is the point of no return. After an error only Read tells whether it was passed.
func (t Ticket) Commit(ctx context.Context, v Verdict) error {
	_, err := t.whileUndecided(ctx, t.lasts(etcdcluster.WrittenAt(t.key(ticketKey), t.revision)), etcdcluster.Put(t.key(verdictKey), encode(v), 0))
	return err
}
