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

// move has two objects move to another shard, one of which is written during the copy. meddle comes after the commit.
func (s *script) move(meddle func(copied Object)) {
	s.calm()
	s.next()
	s.kind.Moves, s.shard.Name = 1, "b"
	s.fault(Nothing, func() {
		copied := s.write()
		s.revision += 1000
		meddle(copied)
		s.read(s.store[s.key])
	})
}

// on has do concern another key than the round's.
func (s *script) on(key string, do func()) {
	round := s.key
	s.key = key
	do()
	s.key = round
}

// dropRouter follows a move that has left a trail, and calls do on a key while the router leaves.
func dropRouter(key string, do func(*script)) func(*script) {
	return func(s *script) {
		s.move(func(Object) { s.on("trail", func() { s.write() }) })
		s.next()
		s.kind.Touched, s.shard.Name = true, "b"
		s.fault(Nothing, func() { s.on(key, func() { do(s) }) })
	}
}

func TestTheCheckerJudgesMoves(t *testing.T) {
	moving := func(meddle func(s *script, copied Object)) func(*script) {
		return func(s *script) { s.move(func(copied Object) { meddle(s, copied) }) }
	}
	clean := moving(func(*script, Object) {})
	judge(t, map[string]story{
		"a kind moves and then rests":      {play: func(s *script) { clean(s); s.next(); s.shard.Name = "b"; s.calm() }},
		"nothing is written during a copy": {play: func(s *script) { s.calm(); s.next(); s.kind.Moves = 1; s.calm() }},
		"the router leaves with a touch":   {play: dropRouter("trail", (*script).touch)},

		"an update of a copy is refused":   {moving(func(s *script, _ Object) { s.send(Refused) }), []Rule{Linearizable}},
		"a copy shows another revision":    {moving(func(s *script, _ Object) { s.renumber() }), []Rule{Linearizable}},
		"a copy gets an event":             {moving(func(s *script, _ Object) { s.touch() }), []Rule{Linearizable, WatchInOrder}},
		"the source is read after a write": {moving(func(s *script, copied Object) { s.write(); s.read(copied) }), []Rule{Linearizable}},
		"the last write is not copied": {moving(func(s *script, copied Object) {
			s.store = maps.Clone(s.store)
			s.store[s.key] = Object{s.kind.Ops[len(s.kind.Ops)-2].Value, s.revision, copied.UID}
		}), []Rule{Linearizable, WatchInOrder}},
		"an object is not copied": {moving(func(s *script, _ Object) { delete(s.store, "key-0") }), []Rule{Linearizable, WatchCatchUp}},
		"the erasure of the source is seen": {moving(func(s *script, copied Object) {
			s.watch(Step{Key: "key-0", Object: Object{Revision: copied.Revision + 1}})
		}), []Rule{TrueDeletions, WatchCatchUp}},
		"a copy has another UID": {moving(func(s *script, _ Object) {
			s.store["key-0"] = Object{s.store["key-0"].Value, s.store["key-0"].Revision, "other"}
		}), []Rule{SameUID, WatchCatchUp}},
		"the router leaves without a touch":          {dropRouter("trail", (*script).renumber), []Rule{WatchCatchUp}},
		"an object that was never copied is touched": {dropRouter("key-0", (*script).touch), []Rule{Linearizable, WatchInOrder}},
	})
}
