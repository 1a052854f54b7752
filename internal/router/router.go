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
	"time"

	"github.com/prometheus/client_golang/prometheus"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const (
	// streamWindow is all that a watcher who does not read can make the router hold, beside one response.
	streamWindow = 512 << 10
	// connectionWindow is given back as data arrives, so no stream can use it up.
	connectionWindow = 16 << 20
	// stopLimit is how long requests that are under way have to finish.
	stopLimit = 5 * time.Second
)

// Config is a layout, and the way to its shards.
type Config struct {
	KeyPrefix string
	// TLS is read for each connection, so renewals and rotations need no restart.
	TLS etcdcluster.TLSFiles
	// Shards has the default shard first.
	Shards []Shard
}

// Shard is one etcd cluster.
type Shard struct {
	Name  string   `json:"name"`
	Kinds []string `json:"kinds,omitempty"`
	// Endpoints may each lead to any member, as a Service does.
	Endpoints []string `json:"endpoints"`
	// Identity is what a managed shard must say that it is. Any other gets no guard: it is not ours to write to.
	Identity *record.Identity `json:"identity,omitempty"`
}

// Router serves one layout.
type Router struct {
	shards  []*upstream
	routes  routes
	metrics *metrics
	// stopping ends with Serve's context. Watches never finish, so they end with it.
	stopping context.Context
}

// New returns a router that has yet to dial anything.
func New(c Config, registry prometheus.Registerer, log *slog.Logger) *Router {
	r := &Router{metrics: newMetrics(registry, c.KeyPrefix)}
	for _, s := range c.Shards {
		r.shards = append(r.shards, &upstream{
			Shard:     s,
			tls:       c.TLS,
			healthKey: keyspace.Root(c.KeyPrefix) + "health",
			optional:  record.Optional(s.Kinds),
			metrics:   r.metrics,
			log:       log.With("shard", s.Name),
		})
	}
	r.routes = newRoutes(c.KeyPrefix, r.shards)
	return r
}

// Serve answers on the listener until ctx ends, and then finishes the requests that it has.
func (r *Router) Serve(ctx context.Context, listener net.Listener) error {
	r.stopping = ctx
	var background sync.WaitGroup
	defer background.Wait()
	dialing, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	for _, u := range r.shards {
		u.start(dialing, &background)
	}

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
	pb.RegisterMaintenanceServer(server, maintenanceService{shard: r.shards[0]})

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
	shard *upstream
}

func (m maintenanceService) Status(ctx context.Context, request *pb.StatusRequest) (answer *pb.StatusResponse, err error) {
	err = m.shard.repeatable(ctx, nil, func(ctx context.Context, v *view) error {
		answer, err = pb.NewMaintenanceClient(v.link.conn).Status(ctx, request)
		return err
	})
	return answer, err
}
