package router

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/shardplane/shardplane/internal/delay"
)

var progressRequest = &pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}}

// watch is one of a client's. It has a stream of its own to the shard, so that one which is not read holds
// up no other, and it goes on at another member, or another shard, from the revision that it has reached.
type watch struct {
	id      int64
	router  *Router
	request *pb.WatchCreateRequest
	send    func(*pb.WatchResponse)
	cancel  context.CancelCauseFunc
	// created is closed once the client knows of the watch. asked has its requests for progress.
	created, asked chan struct{}

	// at is the shard that it follows, or waits for.
	at atomic.Pointer[upstream]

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
	w.router.watches.Store(w, nil)
	defer w.router.watches.Delete(w)
	for ctx.Err() == nil {
		if w.runLeg(ctx) {
			return
		}
	}
	// Told this when the router stops, a client would not resume the watch.
	if errors.Is(context.Cause(ctx), errCancelled) {
		w.send(&pb.WatchResponse{Header: &pb.ResponseHeader{}, WatchId: w.id, Canceled: true})
	}
}

func (w *watch) leg() leg {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.router.now.Load().legOf(w.request.Key, w.next)
}

// behind reports whether the watch has yet to leave a shard that its keys have left.
func (w *watch) behind() bool { return w.at.Load() != w.router.now.Load().owner(w.request.Key) }

// runLeg follows one member of one shard for as long as it can, and reports whether that has cancelled the watch.
func (w *watch) runLeg(ctx context.Context) (cancelled bool) {
	at, key := w.leg(), w.request.Key
	w.at.Store(at.shard)
	open := w.router.metrics.watchesOf(at.shard, key)
	open.Inc()
	defer open.Dec()
	if at.until != 0 {
		key = nil // it is closed there, but its history is not
	}
	v, err := at.shard.await(ctx, key, func(*upstream) bool { return at.until != 0 })
	// A shard that has just answered for the first time may have told of an arrival.
	if now := w.leg(); err != nil || now != at {
		return false
	}
	if at.from != 0 {
		w.skipTo(at.from)
	}
	if w.follow(ctx, at.shard, v) == nil {
		return true
	}
	if v.serves() && w.leg().shard == at.shard {
		delay.Sleep(ctx, probeGap)
	}
	return false
}

// skipTo also tells the client, which could not resume the watch from a revision of the source once that is gone.
func (w *watch) skipTo(revision int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.next, w.withheld = revision, &pb.WatchResponse{Header: &pb.ResponseHeader{Revision: revision - 1}}
	if w.confirmed && w.request.ProgressNotify {
		w.tell(w.withheld)
	}
}

// follow relays the watch from one member, and returns nil if that has cancelled it.
func (w *watch) follow(ctx context.Context, u *upstream, v *view) error {
	var attendant sync.WaitGroup
	defer attendant.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(v.link.inUse, cancel)()

	request := proto.CloneOf(w.request)
	request.StartRevision, w.unfinished = w.next, nil
	// Reports of progress keep next recent, or the next member would read minutes of history under its
	// write lock. Fragments bound the response of a watch that has fallen behind.
	request.ProgressNotify, request.Fragment = true, true
	stream, err := v.link.watch(ctx, request)
	if err != nil {
		return err
	}
	created := make(chan struct{}, 1)
	attendant.Go(func() {
		defer cancel()
		w.attend(ctx, u, stream, created)
	})
	for at := w.leg(); at.shard == u; at = w.leg() {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		// Behind a fence a key can expire, and the source's copy is deleted. Neither is the key's end.
		if at = w.leg(); at.shard == u && at.until == 0 && slices.ContainsFunc(response.Events, isDeletion) {
			if err := u.checkOpen(ctx, v, w.request.Key); err != nil {
				return err
			}
		}
		if at.shard != u {
			break
		}
		if w.relay(response, at.until); response.Canceled {
			return nil
		}
		if response.Created {
			signal(created)
		}
	}
	return errMoved
}

func isDeletion(e *mvccpb.Event) bool { return e.Type == mvccpb.DELETE }

// attend asks the member for reports of progress, and returns when the watch belongs at another shard.
func (w *watch) attend(ctx context.Context, u *upstream, stream pb.Watch_WatchClient, created <-chan struct{}) {
	// Until the watch is created etcd keeps events back, and a report of progress could overtake them.
	var asked <-chan struct{}
	for {
		changed := w.router.now.Load().changed
		at := w.leg()
		if at.shard != u {
			return
		}
		var again <-chan time.Time
		if at.until != 0 {
			if again = time.After(probeGap); asked != nil {
				_ = stream.Send(progressRequest) // Recv tells of a failure
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-again:
		case <-created:
			asked = w.asked
		case <-asked:
			// etcd does not answer for a resumed watch until the shard has been written to.
			w.mu.Lock()
			if w.withheld != nil {
				w.tell(w.withheld)
			}
			w.mu.Unlock()
			_ = stream.Send(progressRequest) // Recv tells of a failure
		}
	}
}

// relay drops the events after until, unless that is zero.
func (w *watch) relay(response *pb.WatchResponse, until int64) {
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
		w.relayEvents(response, until)
	case revision+1 < w.next || len(w.unfinished) > 0: // this member lags behind the last
	case w.request.ProgressNotify || response.WatchId == noWatch && until == 0:
		w.next = revision + 1
		w.tell(response)
	default:
		w.next, w.withheld = revision+1, response
	}
}

// relayEvents passes on only whole revisions, since a client resumes after the last that it has seen any of.
func (w *watch) relayEvents(response *pb.WatchResponse, until int64) {
	events := response.Events
	if len(w.unfinished) > 0 {
		events = append(w.unfinished, events...)
	}
	whole := len(events)
	beyond := slices.IndexFunc(events, func(e *mvccpb.Event) bool { return until != 0 && e.Kv.ModRevision > until })
	if beyond >= 0 {
		events, whole = events[:beyond], beyond
		defer func() { w.next = until + 1 }()
	} else if response.Fragment {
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
