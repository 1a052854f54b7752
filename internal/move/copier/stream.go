package copier

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/router/guard"
)

// Stream copies ranges from one source. One goroutine calls Verify and then Follow; any may call the rest.
type Stream struct {
	// Name tells the stream from the others into its destination.
	Name   string
	Source *grpc.ClientConn
	To     *Destination
	Ranges keyspace.Ranges
	// Seeded is the source's revision that the destination was founded with.
	Seeded int64
	// Limit holds back only the comparison.
	Limit Limit

	// arrival is the source's, if it has been a destination itself.
	arrival       *guard.Arrival
	leases        leases
	keys, applied atomic.Int64
}

// checkpointKey has the source's revision up to which the destination has every change.
func (s *Stream) checkpointKey() string { return ownerKey + "/" + s.Name }

// Keys is the number that the comparison has passed.
func (s *Stream) Keys() int64 { return s.keys.Load() }

// Applied is the source's revision that the destination has reached, or zero before Verify.
func (s *Stream) Applied() int64 { return s.applied.Load() }

// maxRepairs is how often a comparison may find differences. One is no surprise: the source may have dropped
// changes before they were followed, or a destination in memory have started empty.
const maxRepairs = 3

// ErrDiffers means that repairs do not hold.
var ErrDiffers = errors.New("the copy still differs from its source")

// Verify follows up to the present, and returns once both sides have been compared in full and found equal.
func (s *Stream) Verify(ctx context.Context) error {
	s.leases = leases{source: pb.NewLeaseClient(s.Source), destination: pb.NewLeaseClient(s.To.conn)}
	checkpoint, err := etcdcluster.Get(ctx, s.To.conn, s.checkpointKey())
	if err != nil {
		return err
	}
	if s.arrival, err = arrivalAt(ctx, s.Source); err != nil {
		return err
	}
	applied, _ := strconv.ParseInt(string(checkpoint.GetValue()), 10, 64) // the comparison finds what a wrong one hides
	s.applied.Store(max(applied, s.Seeded))
	for repairs := 0; ; repairs++ {
		differing, err := s.verifyOnce(ctx)
		if err != nil || differing == "" {
			return err
		}
		if repairs == maxRepairs {
			return fmt.Errorf("%w after %d repairs, first in key %q", ErrDiffers, maxRepairs, differing)
		}
	}
}

func (s *Stream) verifyOnce(ctx context.Context) (differing string, _ error) {
	now, err := etcdcluster.Revision(ctx, s.Source)
	if err != nil {
		return "", err
	}
	switch err := s.follow(ctx, now, nil); {
	case errors.Is(err, rpctypes.ErrCompacted): // the repairs take the place of the changes
		if now, err = etcdcluster.Revision(ctx, s.Source); err != nil {
			return "", err
		}
	case err != nil:
		return "", err
	default:
		now = s.Applied()
	}
	if differing, err = s.compare(ctx, now); err != nil {
		return "", err
	}
	return differing, s.flush(ctx, &batch{}, now)
}

// Follow applies the source's changes until something fails, or it has reached the revision that it gets from
// drain. The destination is then exactly as the source was at Applied.
func (s *Stream) Follow(ctx context.Context, drain <-chan int64) error {
	return s.follow(ctx, math.MaxInt64, drain)
}

// flush writes a batch together with the checkpoint that it leads to.
func (s *Stream) flush(ctx context.Context, b *batch, revision int64) error {
	if err := s.To.apply(ctx, *b, etcdcluster.Put(s.checkpointKey(), strconv.AppendInt(nil, revision, 10), 0)); err != nil {
		return err
	}
	*b = batch{}
	s.applied.Store(revision)
	return nil
}
