package router

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// errMoved means that a request has not been applied, and that its key belongs to another shard by now.
var errMoved = status.Error(codes.Unavailable, "router: the key has moved")

// table is where each key goes. It is replaced whole whenever that changes, and then changed is closed.
type table struct {
	config Config
	// before and after are the same outside a move.
	before, after routes
	// shards has every upstream once, the default shard of before first. A move's destinations are among them.
	shards, destinations []*upstream
	changed              chan struct{}
}

// owner is a move's destination once that has been opened, which the router never forgets.
func (t *table) owner(key []byte) *upstream {
	if to := t.after.of(key).shard; t.config.Move == nil || to.arrival.Load() != nil && slices.Contains(t.destinations, to) {
		return to
	}
	return t.before.of(key).shard
}

// check refuses a range that has no one owner.
func (t *table) check(key, end []byte) error {
	return cmp.Or(t.before.check(key, end), t.after.check(key, end))
}

// compactionKey is in the default shard.
var compactionKey = []byte(keyspace.CompactionKey)

// owners are the shards that have a key.
func (t *table) owners() (all []*upstream) {
	for _, r := range slices.Concat(t.before, t.after) {
		if u := t.owner([]byte(r.Start)); !slices.Contains(all, u) {
			all = append(all, u)
		}
	}
	return all
}

func (t *table) find(name string, generation int) *upstream {
	for _, u := range t.shards {
		if u.name == name && u.generation == generation {
			return u
		}
	}
	return nil
}

// atOwner calls do with the key's shard, and again with the next if the key moves first.
func (r *Router) atOwner(key []byte, do func(*upstream) error) error {
	for {
		if err := do(r.now.Load().owner(key)); err != errMoved { //nolint:errorlint // no shard's answer may pass for it
			return err
		}
	}
}

// Configure has the router go by c from now on. It keeps its connections to the shards that stay.
func (r *Router) Configure(c Config) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.now.Load()
	if reflect.DeepEqual(old.config, c) {
		return
	}
	next := &table{config: c, changed: make(chan struct{})}
	link := func(shards []Shard) routes {
		var upstreams []*upstream
		for _, s := range shards {
			u := next.find(s.Name, s.Generation)
			if u == nil {
				u = r.upstreamFor(s, old, c.KeyPrefix)
				next.shards = append(next.shards, u)
			}
			upstreams = append(upstreams, u)
		}
		return newRoutes(c.KeyPrefix, shards, upstreams)
	}
	r.endMove()
	if m := c.Move; m == nil {
		next.before = link(c.Shards)
		next.after = next.before
	} else {
		next.before, next.after = link(m.Before), link(m.After)
		next.destinations = next.shards[len(m.Before):]
		var moving context.Context
		moving, r.endMove = context.WithCancel(r.lifetime)
		r.followMove(moving, next)
	}
	r.publish(next)
	for _, u := range old.shards {
		if !slices.Contains(next.shards, u) {
			u.stop()
		}
	}
}

func (r *Router) upstreamFor(s Shard, old *table, keyPrefix string) *upstream {
	if u := old.find(s.Name, s.Generation); u != nil {
		u.shard.Store(&s)
		return u
	}
	return r.startUpstream(s, keyPrefix)
}

// announce wakes all that waits for a key's owner to change.
func (r *Router) announce() {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := *r.now.Load()
	next.changed = make(chan struct{})
	r.publish(&next)
}

// publish needs mu.
func (r *Router) publish(next *table) { close(r.now.Swap(next).changed) }
