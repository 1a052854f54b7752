package traffic

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/test/robustness/history"
)

const (
	clients, keys = 3, 2
	// interval is between the requests of one client. All keep the same beat, so that they race.
	interval = 300 * time.Millisecond
)

// Round is clients at work on keys of their own.
type Round struct {
	source  *Source
	keys    []string
	done    chan struct{}
	working sync.WaitGroup

	mu  sync.Mutex
	ops []history.Op
	// seen has the versions of each key that clients have met, the latest last.
	seen     map[string][]history.Object
	failures []history.Failure

	// trail has the keys that LeaveTrail has tried to create.
	trail []string
}

// Begin starts the next round. The caller must End it.
func (s *Source) Begin(ctx context.Context) *Round {
	s.rounds++
	r := &Round{source: s, done: make(chan struct{}), seen: map[string][]history.Object{}}
	for i := range keys {
		key := fmt.Sprintf("robustness-%s-%d-%d", s.store.run, s.rounds, i)
		r.keys, r.seen[key] = append(r.keys, key), []history.Object{{}}
	}
	for client := range clients {
		random, prefix := rand.New(rand.NewPCG(s.random.Uint64(), 0)), fmt.Sprintf("%d.%d.", s.rounds, client)
		r.working.Go(func() {
			beat := time.NewTicker(interval)
			defer beat.Stop()
			for n := 0; ; n++ {
				r.request(ctx, random, fmt.Sprint(prefix, n))
				select {
				case <-r.done:
					return
				case <-beat.C:
				}
			}
		})
	}
	return r
}

// LeaveTrail has one more client create objects that are never written again. Only those show what a move
// does to an object that was last written during its copy.
func (r *Round) LeaveTrail(ctx context.Context) {
	round := r.source.rounds
	r.working.Go(func() {
		for n := 0; ; n++ {
			value := fmt.Sprintf("%d-trail-%d", round, n)
			key := fmt.Sprint("robustness-", r.source.store.run, "-", value)
			r.trail = append(r.trail, key)
			r.write(ctx, key, history.Object{}, value)
			select {
			case <-r.done:
				return
			case <-time.After(interval):
			}
		}
	})
}

func (r *Round) request(ctx context.Context, random *rand.Rand, value string) {
	key := r.keys[random.IntN(keys)]
	r.mu.Lock()
	seen := r.seen[key]
	r.mu.Unlock()
	old := seen[len(seen)-1]
	switch draw := random.IntN(100); {
	case draw < 20:
		r.get(ctx, key)
	case draw < 25:
		r.list(ctx, r.source.store.streamedList)
	case draw < 30:
		r.list(ctx, r.source.store.consistentList)
	case draw < 40 && old.Value != history.Absent:
		r.write(ctx, key, old, history.Absent)
	case draw < 45:
		r.write(ctx, key, seen[random.IntN(len(seen))], value)
	default:
		r.write(ctx, key, old, value)
	}
}

func (r *Round) get(ctx context.Context, key string) {
	from := r.source.now()
	got, err := r.source.store.get(ctx, key)
	if r.succeeded(from, history.Read, err) {
		r.record(from, history.Op{Verb: history.Read, Key: key, Object: got, Outcome: history.Done})
		r.learn(key, got)
	}
}

func (r *Round) list(ctx context.Context, list func(context.Context) (history.Contents, error)) {
	from := r.source.now()
	listed, err := list(ctx)
	if r.succeeded(from, history.Read, err) {
		for _, key := range r.keys {
			r.record(from, history.Op{Verb: history.Read, Key: key, Object: listed[key], Outcome: history.Done})
		}
	}
}

func (r *Round) write(ctx context.Context, key string, old history.Object, value string) {
	from := r.source.now()
	verb, written, err := r.source.store.swap(ctx, key, old, value)
	r.record(from, history.Op{Verb: verb, Key: key, Expect: old.Value, ExpectRevision: old.Revision, Object: written, Outcome: outcome(err)})
	if outcome(err) == history.Refused {
		r.get(ctx, key)
	} else if r.succeeded(from, verb, err) {
		r.learn(key, written)
	}
}

func (r *Round) record(from time.Duration, op history.Op) {
	op.Span = history.Span{From: from, To: r.source.now()}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ops = append(r.ops, op)
}

func (r *Round) learn(key string, v history.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen[key] = append(r.seen[key], v)
}

func (r *Round) succeeded(from time.Duration, verb history.Verb, err error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.failures = append(r.failures, history.Failure{Span: history.Span{From: from, To: r.source.now()}, Verb: verb, Cause: err.Error()})
	}
	return err == nil
}

// Flowing returns nil once enough writes that were sent after since are acknowledged, and each watcher has had an event.
func (r *Round) Flowing(since time.Duration) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var writes int
	for _, op := range r.ops {
		if op.Acknowledged() && op.From >= since {
			writes++
		}
	}
	if writes < history.MinWrites {
		return fmt.Errorf("only %d writes of %s were acknowledged; the last failure: %v", writes, r.source.store.kind, r.failures[max(0, len(r.failures)-1):])
	}
	for i, w := range r.source.watchers {
		if steps, _ := w.look(nil); !history.HasEvent(steps) {
			return fmt.Errorf("watcher %d of %s has had no event", i, r.source.store.kind)
		}
	}
	return nil
}

// End stops the clients, lists the store, and gives the watchers until ctx ends to catch up with it.
// The error says that no list succeeded; the traffic then has all but Stored.
func (r *Round) End(ctx context.Context) (history.Traffic, error) {
	close(r.done)
	r.working.Wait()
	s := r.source
	t := history.Traffic{Kind: s.store.kind.String(), Ops: r.ops, Failures: r.failures, Watchers: make([][]history.Step, len(s.watchers))}
	var err error
	// A write of unknown outcome may yet land, so the store is listed anew each time.
	for ; ; delay.Sleep(ctx, retryPause) {
		from := s.now()
		var stored history.Contents
		if stored, err = r.stored(ctx); err == nil {
			t.Stored, t.Listed = stored, history.Span{From: from, To: s.now()}
		}
		caughtUp := err == nil
		for i, w := range s.watchers {
			var equal bool
			t.Watchers[i], equal = w.look(t.Stored)
			caughtUp = caughtUp && equal
		}
		if caughtUp || ctx.Err() != nil {
			break
		}
	}
	for i, w := range s.watchers {
		t.Breaks += w.drop(len(t.Watchers[i]))
	}
	if t.Stored == nil {
		return t, fmt.Errorf("list %s: %w", t.Kind, err)
	}
	return t, nil
}

// stored reads the trail object by object, which reaches etcd. A list comes from the apiserver's cache,
// and so shares whatever a move has kept from the watchers.
func (r *Round) stored(ctx context.Context) (history.Contents, error) {
	contents, err := r.source.store.consistentList(ctx)
	if err != nil {
		return nil, err
	}
	for _, key := range r.trail {
		if contents[key], err = r.source.store.get(ctx, key); err != nil {
			return nil, err
		}
		if contents[key].Value == history.Absent {
			delete(contents, key)
		}
	}
	return contents, nil
}
