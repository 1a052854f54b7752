package history

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// script writes the history of a store that does nothing wrong, unless a test reaches into it.
type script struct {
	now      time.Duration
	revision int64
	values   int
	store    Contents
	key      string

	rounds []Round
	round  Round
	shard  Shard
	kind   Traffic
}

func newScript() *script {
	s := &script{revision: 100, store: Contents{}}
	s.begin()
	s.relist()
	s.writes()
	return s
}

func (s *script) tick() Span {
	s.now += 10
	return Span{s.now, s.now + 5}
}

func (s *script) begin() {
	s.key, s.round = fmt.Sprint("key-", len(s.rounds)), Round{}
	s.shard = Shard{Name: "a", Members: []Member{{"etcd-0", 1, 7}, {"etcd-1", 1, 7}}}
	s.kind = Traffic{Kind: "leases", Watchers: make([][]Step, 1)}
}

func (s *script) watch(step Step) {
	step.At = s.tick().To
	s.kind.Watchers[0] = append(s.kind.Watchers[0], step)
}

func (s *script) relist() {
	s.watch(Step{List: maps.Clone(s.store), Object: Object{Revision: s.revision}})
}

// send records a write that does nothing.
func (s *script) send(outcome Outcome) *Op {
	s.values++
	op := Op{Span: s.tick(), Verb: Update, Key: s.key, Expect: s.store[s.key].Value, Object: Object{Value: fmt.Sprint("v", s.values)}, Outcome: outcome}
	if op.ExpectRevision = s.store[s.key].Revision; op.Expect == Absent {
		op.Verb = Create
	}
	s.kind.Ops = append(s.kind.Ops, op)
	return &s.kind.Ops[len(s.kind.Ops)-1]
}

func (s *script) land(key, value string) int64 {
	s.revision++
	step := Step{Key: key, Object: Object{value, s.revision, "uid-" + key}}
	s.store = s.store.Apply(step)
	s.watch(step)
	return s.revision
}

func (s *script) write() Object {
	op := s.send(Done)
	s.land(s.key, op.Value)
	op.Object = s.store[s.key]
	return op.Object
}

func (s *script) writes() {
	for range MinWrites {
		s.write()
	}
}

func (s *script) read(o Object) {
	s.kind.Ops = append(s.kind.Ops, Op{Span: s.tick(), Verb: Read, Key: s.key, Object: o, Outcome: Done})
}

func (s *script) fault(loss Loss, during func()) {
	s.shard.MayLose, s.round.Fault.From = loss, s.tick().From
	during()
	s.round.Fault.To = s.tick().To
	s.writes()
}

func (s *script) calm() { s.fault(Nothing, func() {}) }

// restore is a new incarnation that holds contents.
func (s *script) restore(contents Contents) {
	s.store, s.revision = contents, s.revision+1000
	s.relist()
}

func (s *script) end() {
	s.kind.Stored, s.kind.Listed = maps.Clone(s.store), s.tick()
	s.shard.Kinds = []Traffic{s.kind}
	s.round.Shards = []Shard{s.shard}
	s.rounds = append(s.rounds, s.round)
}

func (s *script) next() {
	s.end()
	s.begin()
	s.writes()
}

func (s *script) check(limit time.Duration) (broken []Rule, found []Violation) {
	s.end()
	checker := NewChecker(limit)
	for _, round := range s.rounds {
		found = append(found, checker.Check(round)...)
	}
	for _, v := range found {
		broken = append(broken, v.Rule)
	}
	slices.Sort(broken)
	return slices.Compact(broken), found
}

func TestTheCheckerPassesAndFails(t *testing.T) {
	unseen := func(s *script, do func()) {
		before := len(s.kind.Watchers[0])
		do()
		s.kind.Watchers[0] = s.kind.Watchers[0][:before]
	}
	rollBack := func(s *script, loss Loss) {
		earlier := maps.Clone(s.store)
		s.write()
		s.fault(loss, func() { s.restore(earlier) })
	}
	expire := func(s *script, ttl time.Duration) {
		s.kind.TTL = ttl
		s.fault(Nothing, func() { s.land(s.key, Absent) })
	}
	judge(t, map[string]story{
		"nothing goes wrong":           {play: (*script).calm},
		"an unknown write never lands": {play: func(s *script) { s.fault(Nothing, func() { s.send(Unknown) }) }},
		"an unknown write lands a round later": {play: func(s *script) {
			s.calm()
			late := *s.send(Unknown)
			s.next()
			s.land(late.Key, late.Value)
			s.calm()
		}},
		"hundreds of writes are unknown": {play: func(s *script) {
			s.fault(Everything, func() {
				for range 300 {
					s.send(Unknown)
				}
				s.restore(Contents{})
			})
		}},
		"a memory shard starts empty": {play: func(s *script) {
			s.calm()
			s.next()
			s.fault(Everything, func() { s.restore(Contents{}) })
		}},
		"an object expires": {play: func(s *script) { expire(s, 10) }},
		"an object expires, and many creates are unknown": {play: func(s *script) {
			expire(s, 10)
			s.now += 100
			s.land(s.key, Absent)
			for range 50 {
				s.send(Unknown)
			}
			s.now += 100
			s.writes()
		}},
		"an object goes before its time":  {func(s *script) { expire(s, 1000) }, []Rule{Linearizable, TrueDeletions}},
		"a survivor lacks the last write": {play: func(s *script) { rollBack(s, ThisRound) }},

		"an acknowledged write is lost": {func(s *script) { rollBack(s, Nothing) }, []Rule{Linearizable, WatchInOrder}},
		"a survivor lacks an earlier round": {func(s *script) {
			s.calm()
			s.next()
			s.fault(ThisRound, func() { s.restore(Contents{}) })
		}, []Rule{Linearizable}},
		"data goes after the fault has healed": {func(s *script) {
			s.fault(Everything, func() {})
			s.restore(Contents{})
		}, []Rule{Linearizable}},
		"data goes a round after the fault": {func(s *script) {
			s.fault(Everything, func() {})
			s.next()
			s.calm()
			s.land("key-0", Absent)
		}, []Rule{Linearizable, TrueDeletions}},
		"lost data comes back": {func(s *script) {
			lost := maps.Clone(s.store)
			s.fault(Everything, func() {
				s.restore(Contents{})
				s.read(Object{})
				s.restore(lost)
			})
		}, []Rule{Linearizable}},
		"a read is stale": {func(s *script) {
			old := s.write()
			s.calm()
			s.read(old)
		}, []Rule{Linearizable}},
		"two swaps of one value succeed": {func(s *script) {
			old := s.write()
			s.calm()
			op := s.send(Done)
			op.Expect, op.ExpectRevision, op.Revision, op.UID = old.Value, old.Revision, s.land(s.key, op.Value), old.UID
		}, []Rule{Linearizable, WatchInOrder}},
		"a right swap is refused": {func(s *script) { s.fault(Nothing, func() { s.send(Refused) }) }, []Rule{Linearizable}},
		"a refused write lands": {func(s *script) {
			s.calm()
			op := s.send(Refused)
			op.Expect = "other"
			s.land(s.key, op.Value)
		}, []Rule{Linearizable, WatchInOrder}},

		"a new incarnation has lower revisions": {func(s *script) {
			s.fault(Everything, func() {
				s.revision = -999
				s.restore(Contents{})
			})
		}, []Rule{OneHistory, WatchInOrder}},
		"a revision names two values": {func(s *script) {
			old := s.write()
			s.calm()
			s.read(Object{s.store[s.key].Value, old.Revision, old.UID})
		}, []Rule{OneHistory, Linearizable}},
		"members are in two clusters": {func(s *script) { s.calm(); s.shard.Members[1].ClusterID++ }, []Rule{OneHistory}},
		"members' hashes differ":      {func(s *script) { s.calm(); s.shard.Members[1].Hash++ }, []Rule{OneHistory}},

		"a watcher skips an event": {func(s *script) { unseen(s, func() { s.write() }); s.calm() }, []Rule{WatchInOrder}},
		"a watcher gets an event twice": {func(s *script) {
			s.calm()
			s.watch(Step{Key: s.key, Object: s.store[s.key]})
		}, []Rule{WatchInOrder}},
		"a watcher stalls": {func(s *script) { unseen(s, s.calm) }, []Rule{WatchCatchUp}},
		"a watcher keeps what was lost": {func(s *script) {
			s.calm()
			s.next()
			s.fault(Everything, func() { delete(s.store, "key-0") })
		}, []Rule{WatchCatchUp}},

		"nothing is written after the fault": {func(s *script) { s.round.Fault = s.tick() }, []Rule{EnoughTraffic}},
		"a watcher only lists": {func(s *script) {
			s.calm()
			s.kind.Watchers[0] = nil
			s.relist()
		}, []Rule{EnoughTraffic}},
	})
}

// story is a history, and the rules that it breaks.
type story struct {
	play   func(s *script)
	breaks []Rule
}

func judge(t *testing.T, stories map[string]story) {
	for name, c := range stories {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			c.play(s)
			broken, found := s.check(time.Minute)
			NewWithT(t).Expect(broken).To(ConsistOf(c.breaks), "%v", found)
		})
	}
}

func TestNoVerdictIsAFailure(t *testing.T) {
	s := newScript()
	s.calm()
	// Each subset of these reads must be tried before the last is known to be impossible.
	at := s.tick()
	for range 60 {
		s.kind.Ops = append(s.kind.Ops, Op{Span: at, Verb: Read, Key: s.key, Object: s.store[s.key], Outcome: Done})
	}
	s.read(Object{})
	broken, _ := s.check(50 * time.Millisecond)
	NewWithT(t).Expect(broken).To(ConsistOf(Decidable))
}
