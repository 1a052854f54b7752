package history

import (
	"maps"
	"testing"
)

// renumber gives the round's object the next revision, of which no watcher hears.
func (s *script) renumber() {
	s.revision++
	o := s.store[s.key]
	o.Revision = s.revision
	s.store = maps.Clone(s.store)
	s.store[s.key] = o
}

func (s *script) touch() {
	s.renumber()
	s.watch(Step{Key: s.key, Object: s.store[s.key]})
}

// move has two objects move to another shard, one of which is written during the copy. Between the commit and
// the touch, meddle gets that one as it was.
func (s *script) move(meddle func(old Object)) {
	s.calm()
	s.next()
	s.kind.Moves, s.shard.Name = 1, "b"
	s.fault(Nothing, func() {
		old := s.write()
		s.revision += 1000
		s.renumber()
		meddle(old)
		s.touch()
		s.read(s.store[s.key])
	})
}

func TestTheCheckerJudgesMoves(t *testing.T) {
	moving := func(meddle func(s *script, old Object)) func(*script) {
		return func(s *script) { s.move(func(old Object) { meddle(s, old) }) }
	}
	clean := moving(func(*script, Object) {})
	judge(t, map[string]story{
		"a kind moves and then rests":      {play: func(s *script) { clean(s); s.next(); s.shard.Name = "b"; s.calm() }},
		"nothing is written during a copy": {play: func(s *script) { s.calm(); s.next(); s.kind.Moves = 1; s.calm() }},
		"an old revision is refused":       {play: moving(func(s *script, old Object) { s.send(Refused).ExpectRevision = old.Revision })},
		"a cache has the old revision":     {play: moving(func(s *script, old Object) { s.read(s.store[s.key]); s.read(old) })},

		"an old revision is accepted": {moving(func(s *script, old Object) {
			s.read(s.store[s.key])
			s.write()
			s.kind.Ops[len(s.kind.Ops)-1].ExpectRevision = old.Revision
		}), []Rule{Linearizable}},
		"the source is read after a write": {moving(func(s *script, old Object) { s.read(s.store[s.key]); s.write(); s.read(old) }), []Rule{Linearizable}},
		"the last write is not copied": {moving(func(s *script, old Object) {
			s.store[s.key] = Object{s.kind.Ops[len(s.kind.Ops)-2].Value, s.revision, old.UID}
		}), []Rule{Linearizable, WatchInOrder}},
		"an object is not copied": {moving(func(s *script, _ Object) { delete(s.store, "key-0") }), []Rule{Linearizable, WatchCatchUp}},
		"the erasure of the source is seen": {moving(func(s *script, old Object) {
			s.watch(Step{Key: "key-0", Object: Object{Revision: old.Revision + 1}})
		}), []Rule{TrueDeletions, WatchCatchUp}},
		"a copy has another UID": {moving(func(s *script, _ Object) {
			s.store["key-0"] = Object{s.store["key-0"].Value, s.store["key-0"].Revision, "other"}
		}), []Rule{SameUID, WatchCatchUp}},
		"an object that nobody wrote gets a revision": {moving(func(s *script, _ Object) { s.land("key-0", s.store["key-0"].Value) }), []Rule{Linearizable, WatchInOrder}},
		"a kind that should stay moves":               {func(s *script) { clean(s); s.kind.Moves = 0 }, []Rule{Linearizable, WatchInOrder}},
		"a copied object is not touched": {moving(func(s *script, _ Object) {
			round := s.key
			s.key = "trail"
			s.write()
			s.renumber()
			s.key = round
		}), []Rule{WatchCatchUp}},
	})
}
