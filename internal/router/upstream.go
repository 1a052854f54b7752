package router

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router/guard"
)

// patience outlasts an election. After it, the requests for an optional shard that is down are refused.
const patience = 5 * time.Second

// upstream is a shard, and what the router knows of it.
type upstream struct {
	router     *Router
	name       string
	generation int
	// shard is as the latest Config has it.
	shard     atomic.Pointer[Shard]
	healthKey string
	metrics   *metrics
	log       *slog.Logger

	// lifetime ends when no route leads here any more.
	lifetime context.Context
	stop     context.CancelFunc
	// arrival is set for good once the shard has been seen to be an open destination.
	arrival atomic.Pointer[guard.Arrival]
	// doubts asks for a probe now, and compactions for a round of compaction.
	doubts, compactions chan struct{}
	// revision is one that the shard has reached, a few seconds ago at most.
	revision atomic.Int64

	now atomic.Pointer[view]
	// mu is held to replace now, and guards cause: why the last attempt at a link failed.
	mu    sync.Mutex
	cause string
}

// view is a shard at one moment. It is replaced whole, and then changed is closed.
type view struct {
	// link answers, unless downSince is set. It is nil before the first.
	link      *link
	downSince time.Time
	guard     guard.State
	void      voidFence
	// term is raft's. A write that was on its way when it rose may have been dropped.
	term    uint64
	changed chan struct{}
}

func (r *Router) startUpstream(s Shard, keyPrefix string) *upstream {
	u := &upstream{
		router: r, name: s.Name, generation: s.Generation, healthKey: keyspace.Root(keyPrefix) + "health",
		metrics: r.metrics, log: r.log.With("shard", s.Name, "generation", s.Generation),
		doubts: make(chan struct{}, 1), compactions: make(chan struct{}, 1),
	}
	u.lifetime, u.stop = context.WithCancel(r.lifetime)
	u.shard.Store(&s)
	u.now.Store(&view{downSince: time.Now(), changed: make(chan struct{})})
	r.background.Go(func() { u.keepLinked(u.lifetime) })
	r.background.Go(func() { u.keepCompacting(u.lifetime) })
	return u
}

func (u *upstream) guarded() bool { return u.shard.Load().Identity != nil }

func (v *view) serves() bool { return v.downSince.IsZero() && v.link.inUse.Err() == nil }

// lost reports whether the shard has been down for longer than an election takes.
func (v *view) lost() bool { return !v.downSince.IsZero() && time.Since(v.downSince) >= patience }

// update publishes a change, if edit makes one.
func (u *upstream) update(edit func(*view)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	old := u.now.Load()
	next := *old
	edit(&next)
	if l := next.link; l != nil && !l.lastResort && slices.Contains(next.guard.Leaving, l.member) {
		l.leave()
	}
	if next.link != old.link {
		next.void = voidFence{} // it may lead to another history
	}
	if a := next.guard.Arrival; a != nil && u.arrival.CompareAndSwap(nil, a) {
		u.router.announce()
	}
	if next.guard.Same(old.guard) && next.void == old.void && next.link == old.link && next.downSince.Equal(old.downSince) && next.term == old.term {
		return
	}
	next.changed = make(chan struct{})
	u.now.Store(&next)
	close(old.changed)
}

func (u *upstream) noteUp(r reading) {
	u.noteRevision(r.header)
	u.update(func(v *view) {
		if !v.downSince.IsZero() {
			u.log.Info("the shard serves", "member", strconv.FormatUint(r.link.member, 16), "after", time.Since(v.downSince).Round(time.Millisecond))
			u.cause = ""
		}
		v.link, v.downSince, v.guard, v.term = r.link, time.Time{}, r.guard, r.header.RaftTerm
	})
}

func (u *upstream) noteDown(cause error) {
	u.update(func(v *view) { v.downSince = time.Now() })
	if u.lifetime.Err() == nil {
		u.log.Info("looking for another member", "cause", etcdcluster.Explain(cause))
	}
}

// noteCause logs the first failure of each outage, and keeps the last for those who are refused.
func (u *upstream) noteCause(err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.cause == "" {
		u.log.Warn("the shard does not serve", "cause", etcdcluster.Explain(err))
	}
	u.cause = etcdcluster.Explain(err)
}

func (u *upstream) noteGuard(s guard.State) { u.update(func(v *view) { v.guard = s }) }

// noteRevision may step back by a little, which does no harm.
func (u *upstream) noteRevision(header *pb.ResponseHeader) { u.revision.Store(header.GetRevision()) }

// doubt has the link probed soon.
func (u *upstream) doubt() { signal(u.doubts) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// acquire returns a view by which a request for key may be sent, or errMoved. A nil key is never closed, and
// moves only when the shard is given up.
//
// Only an optional shard refuses. For any other a request waits for as long as its client does, as it
// would without the router.
func (u *upstream) acquire(ctx context.Context, key []byte) (*view, error) {
	return u.await(ctx, key, func(at *upstream) bool { return record.Optional(at.shard.Load().Kinds) })
}

func (u *upstream) await(ctx context.Context, key []byte, impatient func(*upstream) bool) (*view, error) {
	for {
		t, v := u.router.now.Load(), u.now.Load()
		var again <-chan time.Time
		switch {
		case key != nil && t.owner(key) != u:
			return nil, errMoved
		case v.serves() && !v.closes(v.guard, key):
			return v, nil
		case v.serves():
			if to := t.after.of(key).shard; to.now.Load().lost() && impatient(to) {
				return nil, to.refusal() // the key is closed here because it is on its way there
			}
			u.doubt()
			again = time.After(probeGap)
		case v.downSince.IsZero() || !impatient(u):
		case v.lost():
			return nil, u.refusal()
		default:
			again = time.After(patience - time.Since(v.downSince))
		}
		select {
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		case <-u.lifetime.Done():
			return nil, cmp.Or(u.router.lifetime.Err(), errMoved)
		case <-v.changed:
		case <-t.changed:
		case <-again:
		}
	}
}

// refusal is not Unavailable, for which etcd's client would ask a hundred times more.
func (u *upstream) refusal() error { return status.Error(codes.FailedPrecondition, u.whyDown()) }

func (u *upstream) whyDown() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return fmt.Sprintf("shard %s does not serve: %s", u.name, cmp.Or(u.cause, "no member answers"))
}
