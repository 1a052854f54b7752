// Package router speaks etcd's protocol to one kube-apiserver, and sends each request to the shard
// that holds its key. That is how custom kinds get shards, which kube-apiserver cannot route.
//
// kube-apiserver reads each kind's revision under that kind's own key, so the router needs no clock, stores
// nothing and changes no object. It serves only the calls that kube-apiserver makes.
// docs/internals/router.md has the rules.
package router

import (
	"context"
	"log/slog"
	"math"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

const (
	// streamWindow is all that a watcher who does not read can make the router hold, beside one response.
	streamWindow = 512 << 10
	// connectionWindow is given back as data arrives, so no stream can use it up.
	connectionWindow = 16 << 20
	// stopLimit is how long requests that are under way have to finish.
	stopLimit = 5 * time.Second
)

// Router serves one kube-apiserver.
type Router struct {
	// tls is read for each connection, so renewals and new shards need no restart.
	tls     etcdcluster.TLSFiles
	metrics *metrics
	log     *slog.Logger

	// lifetime ends once the router has answered its last request.
	lifetime   context.Context
	hangUp     context.CancelFunc
	background sync.WaitGroup
	// stopping ends with Serve's context. Watches never finish, so they end with it.
	stopping context.Context
	// watches has each that is open as a key.
	watches sync.Map

	now atomic.Pointer[table]
	// mu is held to replace now, and guards endMove.
	mu      sync.Mutex
	endMove context.CancelFunc
}

// New returns a router that dials its shards until Serve has ended.
func New(c Config, tls etcdcluster.TLSFiles, registry prometheus.Registerer, log *slog.Logger) *Router {
	r := &Router{tls: tls, metrics: newMetrics(registry, c.KeyPrefix), log: log, endMove: func() {}}
	r.lifetime, r.hangUp = context.WithCancel(context.Background())
	r.now.Store(&table{changed: make(chan struct{})})
	r.Configure(c)
	registry.MustRegister(prometheus.CollectorFunc(r.collectUp))
	return r
}

// Serve answers on the listener until ctx ends, and then finishes the requests that it has.
func (r *Router) Serve(ctx context.Context, listener net.Listener) error {
	r.stopping = ctx
	defer r.background.Wait()
	defer r.hangUp()

	server := grpc.NewServer(
		grpc.ForceServerCodecV2(codec{}),
		grpc.MaxRecvMsgSize(math.MaxInt32), // the limit is etcd's to apply
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.ReadBufferSize(4<<10), // kube-apiserver has a connection for each kind
		grpc.NumStreamWorkers(uint32(32*runtime.GOMAXPROCS(0))),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
	server.RegisterService(r.kvService(), nil)
	pb.RegisterWatchServer(server, watchService{Router: r})
	pb.RegisterLeaseServer(server, leaseService{})
	pb.RegisterMaintenanceServer(server, maintenanceService{router: r})

	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		server.Stop()
		return err
	case <-ctx.Done():
	}
	defer time.AfterFunc(stopLimit, server.Stop).Stop()
	server.GracefulStop()
	return nil
}

// kvService is declared here because etcd's own declaration would have every list decoded.
func (r *Router) kvService() *grpc.ServiceDesc {
	return &grpc.ServiceDesc{
		ServiceName: pb.KV_ServiceDesc.ServiceName,
		Methods:     []grpc.MethodDesc{method("Range", r.read), method("Txn", r.write), method("Compact", r.compact)},
		Streams: []grpc.StreamDesc{{
			StreamName:    "RangeStream",
			ServerStreams: true,
			Handler:       func(_ any, stream grpc.ServerStream) error { return r.readStream(stream) },
		}},
	}
}

func method[Request, Response any](name string, serve func(context.Context, *Request) (Response, error)) grpc.MethodDesc {
	handler := func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := new(Request)
		if err := decode(request); err != nil {
			return nil, err
		}
		return serve(ctx, request)
	}
	return grpc.MethodDesc{MethodName: name, Handler: handler}
}

// maintenanceService tells kube-apiserver the version and the size of the default shard.
type maintenanceService struct {
	pb.UnimplementedMaintenanceServer
	router *Router
}

func (m maintenanceService) Status(ctx context.Context, request *pb.StatusRequest) (answer *pb.StatusResponse, err error) {
	err = m.router.atOwner(compactionKey, func(u *upstream) error {
		return u.repeatable(ctx, compactionKey, func(ctx context.Context, v *view) error {
			answer, err = pb.NewMaintenanceClient(v.link.conn).Status(ctx, request)
			return err
		})
	})
	return answer, err
}
