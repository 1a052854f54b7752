package router

import (
	"cmp"
	"context"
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
	"github.com/shardplane/shardplane/internal/router/guard"
)

// patience outlasts an election. After it, the requests for an optional shard that is down are refused.
const patience = 5 * time.Second

// upstream is a shard, and what the router knows of it.
type upstream struct {
	Shard
	tls       etcdcluster.TLSFiles
	healthKey string
	optional  bool
	metrics   *metrics
	log       *slog.Logger

	// lifetime ends once the router has answered its last request.
	lifetime   context.Context
	background *sync.WaitGroup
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
	// term is raft's. A write that was on its way when it rose may have been dropped.
	term    uint64
	changed chan struct{}
}

func (u *upstream) start(ctx context.Context, background *sync.WaitGroup) {
	u.lifetime, u.background = ctx, background
	u.doubts, u.compactions = make(chan struct{}, 1), make(chan struct{}, 1)
	u.now.Store(&view{downSince: time.Now(), changed: make(chan struct{})})
	u.metrics.up.WithLabelValues(u.Name).Set(0)
	background.Go(func() { u.keepLinked(ctx) })
	background.Go(func() { u.keepCompacting(ctx) })
}

func (u *upstream) guarded() bool { return u.Identity != nil }

func (v *view) serves() bool { return v.downSince.IsZero() && v.link.inUse.Err() == nil }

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
	sameGuard := next.guard.Revision == old.guard.Revision && slices.Equal(next.guard.Closed, old.guard.Closed)
	if sameGuard && next.link == old.link && next.downSince.Equal(old.downSince) && next.term == old.term {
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
			u.metrics.up.WithLabelValues(u.Name).Set(1)
			u.cause = ""
		}
		v.link, v.downSince, v.guard, v.term = r.link, time.Time{}, r.guard, r.header.RaftTerm
	})
}

func (u *upstream) noteDown(cause error) {
	u.metrics.up.WithLabelValues(u.Name).Set(0)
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

// acquire returns a view by which a request for key may be sent. A nil key is never closed.
//
// Only an optional shard refuses. For any other a request waits for as long as its client does, as it
// would without the router.
func (u *upstream) acquire(ctx context.Context, key []byte) (*view, error) {
	return u.await(ctx, key, u.optional)
}

func (u *upstream) await(ctx context.Context, key []byte, impatient bool) (*view, error) {
	for {
		v := u.now.Load()
		var again <-chan time.Time
		switch left := patience - time.Since(v.downSince); {
		case v.serves() && !v.guard.Closed.Has(string(key)):
			return v, nil
		case v.serves():
			u.doubt()
			again = time.After(probeGap)
		case !impatient || v.downSince.IsZero():
		case left <= 0:
			return nil, u.refusal()
		default:
			again = time.After(left)
		}
		select {
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		case <-v.changed:
		case <-again:
		}
	}
}

// refusal is not Unavailable, for which etcd's client would ask a hundred times more.
func (u *upstream) refusal() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return status.Errorf(codes.FailedPrecondition, "shard %s does not serve: %s", u.Name, cmp.Or(u.cause, "no member answers"))
}
