package router

import (
	"context"
	"errors"
	"io"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// noWatch is etcd's ID in a response that is for every watch of a stream, or for one that was refused.
const noWatch = -1

var (
	// errStopping has the client connect again, and resume its watches.
	errStopping  = status.Error(codes.Unavailable, "router: stopping")
	errCancelled = errors.New("the client has cancelled the watch")
)

type watchService struct {
	pb.UnimplementedWatchServer
	*Router
}

// Watch serves one stream of a client, which may carry many watches.
func (service watchService) Watch(client pb.Watch_WatchServer) error {
	ctx, cancel := context.WithCancelCause(client.Context())
	defer context.AfterFunc(service.stopping, func() { cancel(errStopping) })()
	s := &watchStream{router: service.Router, client: client, watches: map[int64]*watch{}}
	// Only the end of this call interrupts a Recv or a Send, so it cannot wait for them.
	go func() {
		if err := s.serve(ctx); !errors.Is(err, io.EOF) {
			cancel(err)
		}
	}()
	<-ctx.Done()
	return context.Cause(ctx)
}

type watchStream struct {
	router *Router
	client pb.Watch_WatchServer
	// sending is held for each Send, which waits while the client does not read.
	sending sync.Mutex

	mu      sync.Mutex
	watches map[int64]*watch
	nextID  int64
}

func (s *watchStream) serve(ctx context.Context) error {
	for {
		request, err := s.client.Recv()
		if err != nil {
			return err
		}
		switch {
		case request.GetCreateRequest() != nil:
			s.create(ctx, request.GetCreateRequest())
		case request.GetCancelRequest() != nil:
			s.cancel(request.GetCancelRequest().WatchId)
		case request.GetProgressRequest() != nil:
			s.askForProgress()
		}
	}
}

func (s *watchStream) send(response *pb.WatchResponse) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.client.Send(response) // a failure ends the stream's context
}

// create returns once the client has its answer, because it matches answers to requests by their order.
func (s *watchStream) create(ctx context.Context, request *pb.WatchCreateRequest) {
	err := s.router.now.Load().check(request.Key, request.RangeEnd)
	if err == nil && request.WatchId != 0 {
		err = errors.New("router: a watch cannot choose its ID")
	}
	if err != nil {
		s.send(&pb.WatchResponse{Header: &pb.ResponseHeader{}, WatchId: noWatch, Created: true, Canceled: true, CancelReason: err.Error()})
		return
	}
	w := &watch{
		router: s.router, request: request, next: request.StartRevision, send: s.send,
		created: make(chan struct{}), asked: make(chan struct{}, 1),
	}
	ctx, w.cancel = context.WithCancelCause(ctx)
	s.mu.Lock()
	w.id = s.nextID
	s.watches[w.id] = w
	s.nextID++
	s.mu.Unlock()

	go func() {
		defer w.cancel(nil)
		w.run(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watches, w.id)
	}()
	select {
	case <-w.created:
	case <-ctx.Done():
	}
}

func (s *watchStream) cancel(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.watches[id]; w != nil {
		w.cancel(errCancelled)
	}
}

// askForProgress has each watch answer for itself, as they may be at different shards.
func (s *watchStream) askForProgress() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.watches {
		signal(w.asked)
	}
}
