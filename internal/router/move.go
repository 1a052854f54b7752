package router

import (
	"context"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/router/guard"
)

// This file is the router's part in a move. It only reads. docs/internals/moves.md has the protocol.

// moveProbeInterval is how soon a router that gets no request hears of a fence or an arrival.
const moveProbeInterval = 100 * time.Millisecond

// followMove keeps the views of a move's shards fresh, until ctx ends or every destination is open.
func (r *Router) followMove(ctx context.Context, t *table) {
	m, sources := t.config.Move, t.shards[:len(t.config.Move.Before)]
	standing := func(u *upstream) bool {
		v := u.now.Load()
		return v.guard.Fenced(m.Layout) && v.voidMove(v.guard) != m.Layout
	}
	every := func(do func()) {
		r.background.Go(func() {
			for gap := time.Duration(0); slices.ContainsFunc(t.destinations, (*upstream).awaited) && delay.Sleep(ctx, gap); {
				if do(); slices.ContainsFunc(sources, standing) {
					gap = probeGap / 4
				} else {
					gap = moveProbeInterval
				}
			}
		})
	}
	every(func() {
		for _, u := range t.shards {
			u.doubt()
		}
	})
	every(func() {
		for _, u := range sources {
			if standing(u) {
				u.judgeFence(ctx, sources[0], m)
			}
		}
	})
}

func (u *upstream) awaited() bool { return u.arrival.Load() == nil }

// judgeFence lets requests pass a fence that no commit can follow. A later fence changes the guard, so they cannot pass that.
func (u *upstream) judgeFence(ctx context.Context, arbiter *upstream, m *Move) {
	fenced, at := u.now.Load(), arbiter.now.Load()
	if !at.serves() {
		return
	}
	ballot := fence.Ballot{Conn: at.link.conn, Layout: m.Layout, Arbiter: m.Arbiter}
	if state, err := within(ctx, probeTimeout, ballot.Read); err != nil || state.Holds() {
		return
	}
	u.log.Warn("the fence of a move is void, and its kinds are served here again", "layout", m.Layout)
	u.update(func(v *view) {
		if v.link == fenced.link {
			v.void = voidFence{move: m.Layout, guard: fenced.guard.Revision}
		}
	})
}

// voidFence is the fence of a move, as it stood at one revision of the guard.
type voidFence struct {
	move  int
	guard int64
}

// voidMove is the move whose fence in s is known to be void, or zero.
func (v *view) voidMove(s guard.State) int {
	if v.void.guard != s.Revision {
		return 0
	}
	return v.void.move
}

// closes takes routing keys that were read through the view's link.
func (v *view) closes(s guard.State, key []byte) bool { return s.Closes(key, v.voidMove(s)) }

// query is a read, and where it goes.
type query struct {
	request *pb.RangeRequest
	shard   *upstream
	link    *link
	// reached is a revision that the shard had before the read was sent.
	reached int64
}

// query sends a read to the source if its revision is from before the keys came to u, as that of a continued list is.
func (u *upstream) query(owner *view, request *pb.RangeRequest) (query, error) {
	a := u.arrival.Load()
	if a == nil || request.Revision <= 0 || request.Revision >= a.End {
		return query{request, u, owner.link, u.revision.Load()}, nil
	}
	origin := a.Origin(request.Key)
	source := u.router.now.Load().find(origin.Shard, origin.Generation)
	// In between, the destination held only a part of the copy.
	if source == nil || request.Revision >= a.Start {
		return query{}, rpctypes.ErrGRPCCompacted
	}
	v := source.now.Load()
	if !v.serves() {
		return query{}, rpctypes.ErrGRPCCompacted
	}
	request = proto.CloneOf(request)
	request.Revision = min(request.Revision, origin.Revision)
	return query{request: request, shard: source, link: v.link}, nil
}

// leg is the part of a watch that one shard has.
type leg struct {
	shard *upstream
	// from is set where the watch skips the writes of a move's copy, and until where the keys have left the shard.
	from, until int64
}

// legOf says where a watch gets the events from revision next on. Where their source is gone, it is the
// destination, which says that they have been compacted.
func (t *table) legOf(key []byte, next int64) leg {
	u := t.owner(key)
	a := u.arrival.Load()
	if a == nil || next == 0 || next > a.End {
		return leg{shard: u}
	}
	origin := a.Origin(key)
	if next >= a.Start || origin.Revision != 0 && next > origin.Revision {
		return leg{shard: u, from: a.End + 1}
	}
	if source := t.find(origin.Shard, origin.Generation); source != nil && !source.now.Load().lost() {
		return leg{shard: source, until: origin.Revision}
	}
	return leg{shard: u}
}

// StatusPath is where a router tells its Status.
const StatusPath = "/move"

// Status is how far a router has come with a move.
type Status struct {
	// Layout is the one that the move leads to, or zero if it knows of none.
	Layout int `json:"layout"`
	// Unreached names a shard of the move that does not answer it, with the cause.
	Unreached string `json:"unreached,omitempty"`
	// Done is true once nothing of the moved kinds goes to a source any more.
	Done bool `json:"done"`
}

// Status returns the present one.
func (r *Router) Status() (s Status) {
	t := r.now.Load()
	if t.config.Move == nil {
		return s
	}
	s.Layout, s.Done = t.config.Move.Layout, !slices.ContainsFunc(t.destinations, (*upstream).awaited)
	for _, u := range t.shards {
		if !u.now.Load().serves() {
			s.Unreached = u.whyDown()
		}
	}
	for w := range r.watches.Range {
		s.Done = s.Done && !w.(*watch).behind()
	}
	return s
}
