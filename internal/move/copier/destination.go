// Package copier keeps an etcd that was founded from a snapshot of another up with that, in some ranges, and
// compares the two. Keys and values stay as they are, byte for byte, and a key that expires goes on expiring.
//
// All that it knows is in the destination, so it goes on after a crash.
package copier

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

const (
	// ownerKey has the term of the one copier that may write. It stays for good, which keeps out a
	// copier that wakes after the destination has gone into use. It is shorter than any key of
	// Kubernetes', so whatever fitted into a request of the apiserver's fits into one of ours.
	ownerKey = "shardplane/copy"
	// callTimeout is for one page or one batch.
	callTimeout = 30 * time.Second
)

// ErrSuperseded means that a copier of a later term has claimed the destination, or that it was emptied.
var ErrSuperseded = errors.New("the destination is no longer this copier's")

// errDisturbed means that the destination has a write that is not the copier's. A lease may have ended there first.
var errDisturbed = errors.New("something else has written to the destination, so it must be compared again")

// Destination is an etcd cluster, and the sole right to copy into it.
type Destination struct {
	conn *grpc.ClientConn
	term int64
	// Start is the revision that it was founded at. A key below that is from its seed.
	Start int64
	// claim is the revision of ownerKey, on which every write depends.
	claim atomic.Int64
	// expected is the highest revision that the copier's own writes can have led to.
	expected atomic.Int64
}

// Claim takes a destination from any copier of an earlier term.
func Claim(ctx context.Context, conn *grpc.ClientConn, term int64) (*Destination, error) {
	owner, err := etcdcluster.Get(ctx, conn, ownerKey)
	if err != nil {
		return nil, err
	}
	if held, _ := strconv.ParseInt(string(owner.GetValue()), 10, 64); held > term {
		return nil, ErrSuperseded
	}
	d := &Destination{conn: conn, term: term}
	d.claim.Store(owner.GetModRevision())
	d.expected.Store(math.MaxInt64 - 1)
	claimed, err := d.Mark(ctx)
	if err != nil {
		return nil, err
	}
	d.expected.Store(claimed)
	// Read after the claim, it is of the history that every write goes to.
	reading, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	identity, err := etcdcluster.ReadIdentity(reading, conn)
	if identity != nil {
		d.Start = identity.Incarnation.StartRevision
	}
	return d, err
}

// Mark returns a revision that comes after all that was copied, and up to which nothing else has written since
// the claim. No write may be under way.
func (d *Destination) Mark(ctx context.Context) (int64, error) {
	revision, err := d.write(ctx, etcdcluster.Put(ownerKey, strconv.AppendInt(nil, d.term, 10), 0))
	if err == nil {
		d.claim.Store(revision)
	}
	return revision, err
}

// apply writes a batch together with more.
func (d *Destination) apply(ctx context.Context, b batch, more ...*pb.RequestOp) error {
	ops, notes := b.writes()
	requests := [][]*pb.RequestOp{slices.Concat(ops, notes, more)}
	if b.bytes > maxBatchBytes {
		// One value may fill a request. After a crash between these, it is merely written again.
		requests = [][]*pb.RequestOp{ops, slices.Concat(notes, more)}
	}
	for _, request := range requests {
		if _, err := d.write(ctx, request...); err != nil && len(ops) > 0 {
			return fmt.Errorf("key %q: %w", b.changes[0].Key, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// write must change something, so that it takes one revision.
func (d *Destination) write(ctx context.Context, ops ...*pb.RequestOp) (revision int64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	d.expected.Add(1)
	done, err := pb.NewKVClient(d.conn).Txn(ctx, &pb.TxnRequest{Compare: []*pb.Compare{etcdcluster.WrittenAt(ownerKey, d.claim.Load())}, Success: ops})
	switch {
	case err != nil:
		return 0, fmt.Errorf("write to the destination: %w", rpctypes.Error(err))
	case !done.Succeeded:
		return 0, ErrSuperseded
	case done.Header.Revision > d.expected.Load():
		return 0, errDisturbed
	}
	return done.Header.Revision, nil
}
