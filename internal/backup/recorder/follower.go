package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router/guard"
	"github.com/shardplane/shardplane/support/shard"
)

const (
	callTimeout  = 5 * time.Second
	reconnectGap = 200 * time.Millisecond
	// maxLeases bounds the memory of their lengths. To forget one only costs asking again.
	maxLeases = 10_000
	// endedLease is the seconds that a key gets whose lease had ended before it was asked about.
	endedLease = 60
)

// gap is why some changes can never be read.
type gap struct{ error }

// follower reads one shard's changes, from whichever member answers.
type follower struct {
	host  backup.Host
	plane string
	shard shard.Shard
	need  backup.Need
	// track is the session's to change. Its Through is as far as the open segment goes.
	track changelog.Track
	stop  context.CancelFunc
	// link is nil while no member answers, and unreached then says why, once one has been tried.
	link      atomic.Pointer[link]
	unreached atomic.Pointer[string]

	// The rest is for the follower's own goroutine, once that runs.
	cluster *etcdcluster.Cluster
	leases  map[int64]int64
}

type link struct {
	*grpc.ClientConn
	drop context.CancelFunc
}

// delivery is the changes of one answer, or else why no more can follow.
type delivery struct {
	from    *follower
	changes []changelog.Change
	// through is the last revision that has now been delivered whole.
	through  int64
	departed keyspace.Ranges
	lost     error
}

// connect keeps to the certificates that it had if it cannot read them again, as when the management API is down.
func (f *follower) connect(ctx context.Context) (*grpc.ClientConn, record.Incarnation, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*callTimeout)
	defer cancel()
	if cluster, err := f.host.Cluster(ctx, f.shard); err == nil {
		cluster.Dial, f.cluster = batching(cluster.Dial), &cluster
	} else if f.cluster == nil {
		return nil, record.Incarnation{}, err
	}
	conn, err := f.cluster.Reach(ctx, nil)
	if err != nil {
		return nil, record.Incarnation{}, err
	}
	found, err := etcdcluster.ReadIdentity(ctx, conn)
	if err == nil {
		want := record.Identity{Plane: f.plane, Shard: f.shard.Name, Generation: max(1, f.shard.Generation), Layout: math.MaxInt}
		err = want.Check(found)
	}
	if err != nil {
		return nil, record.Incarnation{}, errors.Join(err, conn.Close())
	}
	return conn, found.Incarnation, nil
}

// run takes its own copy of the track.
func (f *follower) run(ctx context.Context, at changelog.Track, to chan<- delivery) {
	deliver := func(d delivery) {
		d.from = f
		select {
		case to <- d:
		case <-ctx.Done():
		}
	}
	for wait := time.Duration(0); delay.Sleep(ctx, wait); {
		began := time.Now()
		// Any other failure shows as marks that are missing.
		if cause, is := errors.AsType[gap](f.follow(ctx, &at, deliver)); is {
			deliver(delivery{lost: cause.error})
		}
		if wait = min(wait+reconnectGap, 2*time.Second); time.Since(began) > 3*callTimeout {
			wait = 0
		}
	}
}

func (f *follower) follow(ctx context.Context, at *changelog.Track, deliver func(delivery)) error {
	conn, in, err := f.connect(ctx)
	if err != nil {
		f.unreached.Store(new(": " + etcdcluster.Explain(err)))
		return err
	}
	defer func() { _ = conn.Close() }() // it was only read
	f.unreached.Store(nil)
	if at.Through == 0 || in.StartRevision != at.StartRevision {
		return gap{errors.New("it has begun a new history")}
	}
	ctx, drop := context.WithCancel(ctx)
	defer drop()
	f.link.Store(&link{conn, drop})
	defer f.link.Store(nil)
	err = etcdcluster.WatchAll(ctx, conn, at.Through+1, func(events []*mvccpb.Event, through int64) error {
		d, err := f.sift(ctx, conn, events, at.Departed)
		if err == nil {
			d.through, at.Through, at.Departed = through, through, d.departed
			deliver(d)
		}
		return err
	})
	if errors.Is(err, rpctypes.ErrCompacted) {
		return gap{fmt.Errorf("its changes after revision %d have been compacted away", at.Through)}
	}
	return err
}

// sift leaves out what is no change to the plane. A move gives its source a new identity before it deletes the copies there.
func (f *follower) sift(ctx context.Context, conn *grpc.ClientConn, events []*mvccpb.Event, departed keyspace.Ranges) (d delivery, err error) {
	d.departed = departed
	for _, e := range events {
		switch key := string(e.Kv.Key); {
		case key == record.IdentityKey:
			d.departed, err = closedAt(ctx, conn, e.Kv.ModRevision)
		case !keyspace.Own(key) && !d.departed.Has(key):
			c := changelog.Change{KeyValue: e.Kv, Deleted: e.Type == mvccpb.DELETE}
			c.LeaseSeconds, err = f.secondsOf(ctx, conn, e.Kv.Lease)
			d.changes = append(d.changes, c)
		}
		if err != nil {
			return d, rpctypes.Error(err)
		}
	}
	return d, nil
}

func closedAt(ctx context.Context, conn *grpc.ClientConn, revision int64) (closed keyspace.Ranges, _ error) {
	state, _, err := guard.Fetch(ctx, conn, revision, callTimeout)
	for _, rule := range state.Closures {
		closed = keyspace.Union(append(closed, rule.Keys...)...)
	}
	return closed, err
}

func (f *follower) secondsOf(ctx context.Context, conn *grpc.ClientConn, lease int64) (int64, error) {
	if seconds, known := f.leases[lease]; known || lease == 0 {
		return seconds, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := pb.NewLeaseClient(conn).LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: lease})
	if err != nil {
		return 0, err
	}
	if f.leases == nil || len(f.leases) >= maxLeases {
		f.leases = map[int64]int64{}
	}
	f.leases[lease] = cmp.Or(answer.GrantedTTL, endedLease)
	return f.leases[lease], nil
}
