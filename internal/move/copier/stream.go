package copier

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// Stream copies ranges from one source. One goroutine calls Fill and then Follow; any may call the rest.
type Stream struct {
	// Name tells the stream from the others into its destination.
	Name   string
	Source *grpc.ClientConn
	To     *Destination
	Ranges keyspace.Ranges
	// Limit, if set, is in bytes. It holds back only Fill.
	Limit *rate.Limiter
	// Changed, if set, hears of each key that Follow has changed.
	Changed func(key string)

	leases        leases
	verified      bool
	keys, applied atomic.Int64
}

// checkpoint says that the destination has all that happened at the source up to Revision.
type checkpoint struct {
	Revision int64 `json:"revision"`
	Keys     int64 `json:"keys"`
	Verified bool  `json:"verified,omitempty"`
}

func (s *Stream) checkpointKey() string { return ownerKey + "/" + s.Name }

func (s *Stream) checkpoint(revision int64) *pb.RequestOp {
	value, _ := json.Marshal(checkpoint{revision, s.keys.Load(), s.verified}) // it holds nothing that can fail
	return etcdcluster.Put(s.checkpointKey(), value, 0)
}

// Keys is the number that the first copy has passed.
func (s *Stream) Keys() int64 { return s.keys.Load() }

// Applied is the source's revision that the destination has reached, or zero before the first copy has ended.
func (s *Stream) Applied() int64 { return s.applied.Load() }

// maxRepairs is how often a comparison may find differences. One is no surprise: an election gives
// the source's leases their whole time again, so a copy may expire first.
const maxRepairs = 3

// Fill returns once the destination has been compared in full with the source, and found equal at one revision.
func (s *Stream) Fill(ctx context.Context) error {
	s.leases = leases{source: pb.NewLeaseClient(s.Source), destination: pb.NewLeaseClient(s.To.conn)}
	if err := s.resume(ctx); err != nil {
		return err
	}
	for repairs := 0; !s.verified; {
		err := s.copyOnce(ctx)
		var differences int64
		if err == nil {
			differences, err = s.verify(ctx)
		}
		switch {
		case errors.Is(err, rpctypes.ErrCompacted):
			if err := s.forget(ctx); err != nil {
				return err
			}
		case err != nil:
			return err
		case differences > 0:
			if repairs++; repairs > maxRepairs {
				return fmt.Errorf("the copy still differs from its source in %d keys after %d repairs", differences, maxRepairs)
			}
		}
	}
	return nil
}

func (s *Stream) resume(ctx context.Context) error {
	stored, err := etcdcluster.Get(ctx, s.To.conn, s.checkpointKey())
	if err != nil || stored == nil {
		return err
	}
	var c checkpoint
	if err := json.Unmarshal(stored.Value, &c); err != nil {
		return fmt.Errorf("key %s is damaged: %w", s.checkpointKey(), err)
	}
	s.verified = c.Verified
	s.applied.Store(c.Revision)
	s.keys.Store(c.Keys)
	return nil
}

// forget is for a source that has dropped the history after the checkpoint. What was copied stays, and
// is written again only where it differs, so a slow copy gets further each time.
func (s *Stream) forget(ctx context.Context) error {
	s.verified = false
	s.applied.Store(0)
	_, err := s.To.write(ctx, []*pb.RequestOp{etcdcluster.Delete(s.checkpointKey())})
	return err
}

func (s *Stream) copyOnce(ctx context.Context) error {
	if s.Applied() != 0 {
		return nil
	}
	revision, err := etcdcluster.Revision(ctx, s.Source)
	if err != nil {
		return err
	}
	s.keys.Store(0)
	if _, err := s.reconcile(ctx, revision, &s.keys); err != nil {
		return err
	}
	return s.flush(ctx, &batch{}, revision)
}

// verify first follows up to the present, so that it checks the following too.
func (s *Stream) verify(ctx context.Context) (differences int64, err error) {
	revision, err := etcdcluster.Revision(ctx, s.Source)
	if err == nil {
		err = s.follow(ctx, revision)
	}
	if err == nil {
		differences, err = s.reconcile(ctx, s.Applied(), new(atomic.Int64))
	}
	if err != nil || differences > 0 {
		return differences, err
	}
	s.verified = true
	return 0, s.flush(ctx, &batch{}, s.Applied())
}

// flush writes a batch together with the checkpoint that it leads to.
func (s *Stream) flush(ctx context.Context, b *batch, revision int64) error {
	ops := append(b.ops, s.checkpoint(revision)) //nolint:gocritic // the batch ends here
	if b.bytes > maxBatchBytes {
		// One value may fill a request. After a crash between the two, it is merely written again.
		if _, err := s.To.write(ctx, b.ops); err != nil {
			return err
		}
		ops = ops[len(b.ops):]
	}
	if _, err := s.To.write(ctx, ops); err != nil {
		return err
	}
	for key := range b.index {
		if s.Changed != nil {
			s.Changed(key)
		}
	}
	*b = batch{}
	s.applied.Store(revision)
	return nil
}

// CatchUp returns once the destination has every write that the source had acknowledged. Follow must be running.
func (s *Stream) CatchUp(ctx context.Context) error {
	revision, err := etcdcluster.Revision(ctx, s.Source)
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(context.Context) (bool, error) { return s.Applied() >= revision, nil })
}
