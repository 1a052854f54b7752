package router

import (
	"context"
	"errors"
	"math"
	"net"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/router/guard"
)

const (
	// lingerLimit is how long a link that was left stays open, for the answers to writes that it took.
	lingerLimit = 10 * time.Second
	// lastResortAfter is how long a shard has been without a link when a member that is leaving will do.
	lastResortAfter = 2 * time.Second
)

// link is one connection to one member. It is never made again, as another might lead to other data.
type link struct {
	conn   *grpc.ClientConn
	kv     pb.KVClient
	member uint64
	// lastResort is true if the member was known to be leaving when it was taken.
	lastResort bool
	// inUse ends when the router leaves the link, or the member says that it is going away.
	inUse context.Context
	leave context.CancelFunc
}

// reading is what a member with a quorum has said.
type reading struct {
	link   *link
	header *pb.ResponseHeader
	guard  guard.State
}

var (
	errLinkEnded = errors.New("the member is leaving, or has ended the connection")
	errLeaving   = errors.New("the only member that answers is about to stop")
)

// connect returns a new link to a member that serves the shard's data.
func (u *upstream) connect(ctx context.Context, endpoint string) (_ reading, err error) {
	var dialled atomic.Bool
	cluster := etcdcluster.Cluster{Dial: func(ctx context.Context, address string) (net.Conn, error) {
		if dialled.Swap(true) {
			return nil, errLinkEnded
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}}
	if u.router.tls != (etcdcluster.TLSFiles{}) {
		if cluster.TLS, err = u.router.tls.ClientTLS(); err != nil {
			return reading{}, err
		}
	}
	conn, err := cluster.Connect(etcdcluster.Member{ClientURL: endpoint},
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithIdleTimeout(0))
	if err != nil {
		return reading{}, err
	}
	l := &link{conn: conn, kv: pb.NewKVClient(conn)}
	l.inUse, l.leave = context.WithCancel(u.lifetime)
	r, err := u.probe(ctx, l)
	if err == nil && u.guarded() {
		err = u.checkIdentity(ctx, conn)
	}
	l.member = r.header.GetMemberId()
	l.lastResort = slices.Contains(r.guard.Leaving, l.member)
	if err == nil && l.lastResort && time.Since(u.now.Load().downSince) < lastResortAfter {
		err = errLeaving
	}
	if err != nil {
		l.close()
		return reading{}, err
	}
	// A local member sends GOAWAY before it stops or is drained, and still answers what it has been asked.
	u.router.background.Go(func() {
		conn.WaitForStateChange(l.inUse, connectivity.Ready)
		l.leave()
		delay.Sleep(u.lifetime, lingerLimit)
		l.close()
	})
	return r, nil
}

func (u *upstream) checkIdentity(ctx context.Context, conn *grpc.ClientConn) error {
	found, err := etcdcluster.ReadIdentity(ctx, conn)
	if err != nil {
		return err
	}
	return u.shard.Load().Identity.Check(found)
}

func (l *link) close() {
	l.leave()
	_ = l.conn.Close() // it fails only the second time
}

// probe reads through a quorum.
func (u *upstream) probe(ctx context.Context, l *link) (reading, error) {
	request := guard.Read()
	if !u.guarded() {
		request = &pb.RangeRequest{Key: []byte(u.healthKey), CountOnly: true} // its owner may keep us to the prefix
	}
	answer, err := l.kv.Range(ctx, request)
	return reading{l, answer.GetHeader(), guard.Parse(answer)}, err
}
