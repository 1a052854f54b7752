package copier

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/shardplane/shardplane/internal/delay"
)

const (
	// LeaseMargin is the seconds that keep a copy from expiring before its original.
	LeaseMargin = 60
	// maxLeases bounds the memory of grants. To forget one only costs asking again.
	maxLeases = 50_000
)

// leases grants the source's leases again at the destination, under their own IDs.
type leases struct {
	source, destination pb.LeaseClient
	granted             map[int64]time.Time // until when
}

func (l *leases) ensure(ctx context.Context, id int64) error {
	if id == 0 || time.Now().Before(l.granted[id]) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	left, err := l.source.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: id})
	if err != nil {
		return fmt.Errorf("read lease %x: %w", id, rpctypes.Error(err))
	}
	seconds := max(left.TTL, 0) // one that has just expired has -1
	_, err = l.destination.LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: id, TTL: seconds + LeaseMargin})
	if err = rpctypes.Error(err); err != nil && !errors.Is(err, rpctypes.ErrLeaseExist) {
		return fmt.Errorf("grant lease %x: %w", id, err)
	}
	if l.granted == nil || len(l.granted) >= maxLeases {
		l.granted = map[int64]time.Time{}
	}
	l.granted[id] = time.Now().Add(time.Duration(seconds+1) * time.Second)
	return nil
}

// KeepLeases renews those that are about to end at the destination, until it cannot. Their originals have ended by
// then, but the deletions are not followed during a comparison, and the end of a lease would disturb that.
func (d *Destination) KeepLeases(ctx context.Context) error {
	const look = LeaseMargin * time.Second / 4
	for {
		if err := d.renewEnding(ctx, 2*look); err != nil {
			return fmt.Errorf("renew the destination's leases: %w", rpctypes.Error(err))
		}
		if !delay.Sleep(ctx, look) {
			return context.Cause(ctx)
		}
	}
}

func (d *Destination) renewEnding(ctx context.Context, within time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	etcd := pb.NewLeaseClient(d.conn)
	all, err := etcd.LeaseLeases(ctx, &pb.LeaseLeasesRequest{})
	if err != nil {
		return err
	}
	renewals, err := etcd.LeaseKeepAlive(ctx)
	if err != nil {
		return err
	}
	for _, lease := range all.Leases {
		left, err := etcd.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: lease.ID})
		if err == nil && time.Duration(left.TTL)*time.Second <= within {
			_ = renewals.Send(&pb.LeaseKeepAliveRequest{ID: lease.ID}) // Recv tells of a failure
			_, err = renewals.Recv()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
