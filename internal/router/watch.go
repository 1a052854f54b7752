package router

import (
	"context"
	"errors"
	"slices"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/shardplane/shardplane/internal/delay"
)

var progressRequest = &pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}}

// watch is one of a client's. It has a stream of its own to the shard, so that one which is not read holds
// up no other, and it goes on at another member from the revision that it has reached.
type watch struct {
	id      int64
	shard   *upstream
	request *pb.WatchCreateRequest
	send    func(*pb.WatchResponse)
	cancel  context.CancelCauseFunc
	// created is closed once the client knows of the watch. asked has its requests for progress.
	created, asked chan struct{}

	// mu orders what is sent, and guards the rest.
	mu        sync.Mutex
	confirmed bool
	// next is the first revision whose events the client has yet to get.
	next int64
	// withheld is the latest report of progress, if the client has not asked for it.
	withheld *pb.WatchResponse
	// unfinished has the events of a revision that may go on in the next fragment.
	unfinished []*mvccpb.Event
}

func (l *link) watch(ctx context.Context, request *pb.WatchCreateRequest) (pb.Watch_WatchClient, error) {
	stream, err := pb.NewWatchClient(l.conn).Watch(ctx)
	if err == nil {
		_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: request}}) // Recv tells of a failure
	}
	return stream, err
}

func isProgress(r *pb.WatchResponse) bool { return len(r.Events) == 0 && !r.Created && !r.Canceled }

// run returns when the shard or the client has ended the watch.
func (w *watch) run(ctx context.Context) {
	open := w.shard.metrics.watchesOf(w.shard, w.request.Key)
	open.Inc()
	defer open.Dec()
	w.next = w.request.StartRevision
	for ctx.Err() == nil {
		v, err := w.shard.await(ctx, w.request.Key, false)
		if err != nil {
			break
		}
		if w.follow(ctx, v.link) == nil {
			return
		}
		if v.serves() {
			delay.Sleep(ctx, attemptGap)
		}
	}
	// Told this when the router stops, a client would not resume the watch.
	if errors.Is(context.Cause(ctx), errCancelled) {
		w.send(&pb.WatchResponse{Header: &pb.ResponseHeader{}, WatchId: w.id, Canceled: true})
	}
}

// follow relays the watch from one member, and returns nil if that has cancelled it.
func (w *watch) follow(ctx context.Context, l *link) error {
	var asker sync.WaitGroup
	defer asker.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.inUse, cancel)()

	request := proto.CloneOf(w.request)
	request.StartRevision, w.unfinished = w.next, nil
	// Reports of progress keep next recent, or the next member would read minutes of history under its
	// write lock. Fragments bound the response of a watch that has fallen behind.
	request.ProgressNotify, request.Fragment = true, true
	stream, err := l.watch(ctx, request)
	if err != nil {
		return err
	}
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		if w.relay(response); response.Canceled {
			return nil
		}
		// Until then etcd keeps events back, and a report of progress could overtake them.
		if response.Created {
			asker.Go(func() { w.keepAsking(ctx, stream) })
		}
	}
}

func (w *watch) keepAsking(ctx context.Context, stream pb.Watch_WatchClient) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.asked:
		}
		// etcd does not answer for a resumed watch until the shard has been written to.
		w.mu.Lock()
		if w.withheld != nil {
			w.tell(w.withheld)
		}
		w.mu.Unlock()
		_ = stream.Send(progressRequest) // Recv tells of a failure
	}
}

func (w *watch) relay(response *pb.WatchResponse) {
	w.mu.Lock()
	defer w.mu.Unlock()
	revision := response.Header.GetRevision()
	switch {
	case response.Created && !w.confirmed:
		if w.confirmed = true; !response.Canceled {
			response.WatchId = w.id
		}
		w.send(response)
		close(w.created)
		if w.next == 0 {
			w.next, w.withheld = revision+1, &pb.WatchResponse{Header: response.Header}
		}
	case response.Canceled:
		response.Created = false
		w.tell(response)
	case response.Created:
	case !isProgress(response):
		w.relayEvents(response)
	case revision+1 < w.next || len(w.unfinished) > 0: // this member lags behind the last
	case w.request.ProgressNotify || response.WatchId == noWatch:
		w.next = revision + 1
		w.tell(response)
	default:
		w.next, w.withheld = revision+1, response
	}
}

// relayEvents passes on only whole revisions, since a client resumes after the last that it has seen any of.
func (w *watch) relayEvents(response *pb.WatchResponse) {
	events := response.Events
	if len(w.unfinished) > 0 {
		events = append(w.unfinished, events...)
	}
	whole := len(events)
	if response.Fragment {
		last := events[whole-1].Kv.ModRevision
		whole = slices.IndexFunc(events, func(e *mvccpb.Event) bool { return e.Kv.ModRevision == last })
	}
	response.Events, response.Fragment, w.unfinished = events[:whole], false, slices.Clone(events[whole:])
	if whole > 0 {
		w.next = events[whole-1].Kv.ModRevision + 1
		w.tell(response)
	}
}

// tell needs mu.
func (w *watch) tell(response *pb.WatchResponse) {
	response.WatchId, w.withheld = w.id, nil
	w.send(response)
}
