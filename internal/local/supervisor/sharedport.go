package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

const (
	sharedPortPoll = 100 * time.Millisecond
	// goAwayTime lets clients hear that they are to connect again. Their last requests then have
	// until drainLimit.
	goAwayTime, drainLimit = 250 * time.Millisecond, 2 * time.Second
)

// service does for a member what a Service and a readiness probe do for a pod. All voters of a
// shard listen on one port, and the kernel deals connections among them. So kube-apiserver's flags
// do not depend on the members, and it never reaches one that learns, leaves, is drained or has ended.
type service struct {
	// The member listens only while addressFile exists.
	addressFile string

	mu     sync.Mutex
	port   *sharedPort
	drains int
}

// run returns when ctx ends.
func (s *service) run(ctx context.Context, etcd *embed.Etcd) error {
	select {
	case <-etcd.Server.ReadyNotify():
	case <-ctx.Done():
		return nil
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closePort()
	}()
	for ok := true; ok; ok = delay.Sleep(ctx, sharedPortPoll) {
		if err := s.update(etcd); err != nil {
			return fmt.Errorf("listen for kube-apiserver: %w", err)
		}
	}
	return nil
}

func (s *service) update(etcd *embed.Etcd) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	address, err := os.ReadFile(s.addressFile)
	self := etcd.Server.Cluster().Member(etcd.Server.MemberID())
	switch wanted := err == nil && self != nil && !self.IsLearner && s.drains == 0; {
	case wanted && s.port == nil:
		etcd.Server.Backend() // this waits for a defragmentation whose caller has gone
		s.port, err = openSharedPort(etcd, string(address))
		return err
	case !wanted && (err == nil || errors.Is(err, os.ErrNotExist)):
		s.closePort()
	}
	return nil
}

// drain is the member's defrag.Drain.
func (s *service) drain(context.Context) (undrain func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drains++
	s.closePort()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drains--
	}, nil
}

// closePort needs mu.
func (s *service) closePort() {
	s.port.drain()
	s.port = nil
}

type sharedPort struct {
	etcd   *etcdserver.EtcdServer
	server *grpc.Server
	// requests counts those under way, but not watches, which never finish.
	requests atomic.Int64
}

func openSharedPort(etcd *embed.Etcd, address string) (*sharedPort, error) {
	config := etcd.Config()
	tls, err := config.ClientTLSInfo.ServerConfig()
	if err != nil {
		return nil, err
	}
	listener, err := (&net.ListenConfig{Control: reusePort}).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	p := &sharedPort{etcd: etcd.Server}
	p.server = v3rpc.Server(etcd.Server, tls, p.count,
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: config.GRPCKeepAliveMinTime}))
	go func() { _ = p.server.Serve(listener) }() // it returns only when drained
	return p, nil
}

func reusePort(_, _ string, conn syscall.RawConn) (err error) {
	if failed := conn.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) }); failed != nil {
		return failed
	}
	return err
}

func (p *sharedPort) count(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	p.requests.Add(1)
	defer p.requests.Add(-1)
	return handle(ctx, request)
}

// drain sends the clients to the other members, and answers what they have already asked.
func (p *sharedPort) drain() {
	if p == nil {
		return
	}
	kv := adapter.KvServerToKvClient(v3rpc.NewKVServer(p.etcd))
	// This fails without a quorum, and then there is no write to hold up.
	_ = etcdcluster.AdvanceCompactionWatch(context.Background(), kv, p.etcd.Backend().Size())
	began := time.Now()
	go p.server.GracefulStop()
	time.Sleep(goAwayTime)
	// An answer is written after its request is counted out, so one quiet reading is not enough.
	for quiet := 0; quiet < 2 && time.Since(began) < drainLimit; time.Sleep(goAwayTime / 10) {
		if quiet++; p.requests.Load() > 0 {
			quiet = 0
		}
	}
	// This would wait for a request that etcd holds, which ends only with etcd.
	go p.server.Stop()
}
