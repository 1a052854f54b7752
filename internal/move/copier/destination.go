// Package copier keeps ranges of one live etcd's keys copied into another. Keys and values stay as
// they are, byte for byte, and a key that expires goes on expiring.
//
// All that it knows is in the destination, so it goes on after a crash. Nobody else may write to
// the copied ranges meanwhile.
package copier

import (
	"context"
	"errors"
	"fmt"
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

// Destination is an etcd cluster, and the sole right to copy into it.
type Destination struct {
	conn *grpc.ClientConn
	term int64
	// claim is the revision of ownerKey, on which every write depends.
	claim atomic.Int64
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
	_, err = d.Mark(ctx)
	return d, err
}

// Mark returns a revision that comes after all that was copied. No write that is still on its way lands after it.
func (d *Destination) Mark(ctx context.Context) (int64, error) {
	revision, err := d.write(ctx, []*pb.RequestOp{etcdcluster.Put(ownerKey, strconv.AppendInt(nil, d.term, 10), 0)})
	if err == nil {
		d.claim.Store(revision)
	}
	return revision, err
}

func (d *Destination) write(ctx context.Context, ops []*pb.RequestOp) (revision int64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	done, err := pb.NewKVClient(d.conn).Txn(ctx, &pb.TxnRequest{Compare: []*pb.Compare{etcdcluster.WrittenAt(ownerKey, d.claim.Load())}, Success: ops})
	switch {
	case err != nil:
		return 0, fmt.Errorf("write to the destination: %w", rpctypes.Error(err))
	case !done.Succeeded:
		return 0, ErrSuperseded
	}
	return done.Header.Revision, nil
}
