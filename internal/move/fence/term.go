package fence

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// Term is one mover's hold on a move. A later one ends it.
type Term struct {
	Ballot
	// Number is higher than that of every earlier term.
	Number int64
}

// Claim begins a term, and voids the ticket of the one before.
func (b Ballot) Claim(ctx context.Context) (Term, error) {
	number, err := b.whileUndecided(ctx, nil, etcdcluster.Put(b.key(termKey), nil, 0), etcdcluster.Delete(b.key(ticketKey)))
	return Term{b, number}, err
}

func (t Term) lasts() *pb.Compare { return etcdcluster.WrittenAt(t.key(termKey), t.Number) }

func (t Term) expiring(ctx context.Context, name string, after time.Duration) (*pb.RequestOp, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	lease, err := pb.NewLeaseClient(t.Conn).LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: int64(after.Seconds())})
	return etcdcluster.Put(t.key(name), nil, lease.GetID()), failed("get a lease", err)
}

// Report publishes progress, and whether the copy is whole and fresh.
func (t Term) Report(ctx context.Context, p Progress, current bool) error {
	ops := []*pb.RequestOp{etcdcluster.Put(t.key(progressKey), encode(p), 0)}
	if current {
		op, err := t.expiring(ctx, currentKey, staleAfter)
		if err != nil {
			return err
		}
		ops = append(ops, op)
	}
	_, err := t.whileUndecided(ctx, []*pb.Compare{t.lasts()}, ops...)
	return err
}

// Ticket is the right to raise fences and to commit. etcd itself ends it at the Deadline, so no
// two clocks need agree: once a watchdog sees it gone, no commit can follow.
type Ticket struct {
	Term
	revision int64
}

// Open takes a ticket.
func (t Term) Open(ctx context.Context) (Ticket, error) {
	op, err := t.expiring(ctx, ticketKey, Deadline)
	if err != nil {
		return Ticket{}, err
	}
	revision, err := t.whileUndecided(ctx, []*pb.Compare{t.lasts()}, op)
	return Ticket{t, revision}, err
}

// Commit is the point of no return. After an error only Read tells whether it was passed.
func (t Ticket) Commit(ctx context.Context, v Verdict) error {
	_, err := t.whileUndecided(ctx, []*pb.Compare{t.lasts(), etcdcluster.WrittenAt(t.key(ticketKey), t.revision)},
		etcdcluster.Put(t.key(verdictKey), encode(v), 0))
	return err
}
