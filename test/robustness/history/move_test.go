package history

import (
	"maps"
	"testing"
)

// copyAll puts every object under one revision of a new cluster, which the watcher has yet to list.
func (s *script) copyAll() {
	s.revision += 1000
	s.store = maps.Clone(s.store)
	for key, o := range s.store {
		o.Revision = s.revision
		s.store[key] = o
	}
}

// move has two objects move to another shard. Before the watcher lists again, meddle gets the round's as it was.
func (s *script) move(meddle func(old Object)) {
	s.calm()
	s.next()
	s.kind.Moves, s.shard.Name = 1, "b"
	s.fault(Nothing, func() {
		old := s.write()
		s.copyAll()
		meddle(old)
		s.relist()
		s.read(s.store[s.key])
	})
}

func (s *script) listWithout(key string) {
	lacking := maps.Clone(s.store)
	delete(lacking, key)
	s.watch(Step{List: lacking, Object: Object{Revision: s.revision}})
}

func (s *script) deleteUnseen() {
	s.read(s.store[s.key])
	op := s.send(Done)
	op.Verb, op.Value = Delete, Absent
	s.revision++
	delete(s.store, s.key)
}

func TestTheCheckerJudgesMoves(t *testing.T) {
	moving := func(meddle func(s *script, old Object)) func(*script) {
		return func(s *script) { s.move(func(old Object) { meddle(s, old) }) }
	}
	clean := moving(func(*script, Object) {})
	judge(t, map[string]story{
		"a kind moves and then rests":   {play: func(s *script) { clean(s); s.next(); s.shard.Name = "b"; s.calm() }},
		"a kind moves twice in a round": {play: moving(func(s *script, _ Object) { s.read(s.store[s.key]); s.copyAll(); s.kind.Moves++ })},
		"an old revision is refused":    {play: moving(func(s *script, old Object) { s.send(Refused).ExpectRevision = old.Revision })},
		"a list lacks what was deleted": {play: moving(func(s *script, _ Object) { s.deleteUnseen() })},

		"an old revision is accepted": {moving(func(s *script, old Object) {
			s.relist()
			s.write()
			s.kind.Ops[len(s.kind.Ops)-1].ExpectRevision = old.Revision
		}), []Rule{Linearizable}},
		"the new revision is refused": {moving(func(s *script, _ Object) { s.read(s.store[s.key]); s.send(Refused) }), []Rule{Linearizable}},
		"the old copy is read again":  {moving(func(s *script, old Object) { s.read(s.store[s.key]); s.read(old) }), []Rule{Linearizable}},
		"the last write is not copied": {moving(func(s *script, old Object) {
			s.store[s.key] = Object{s.kind.Ops[len(s.kind.Ops)-2].Value, s.revision, old.UID}
		}), []Rule{Linearizable}},
		"an object is not copied": {moving(func(s *script, _ Object) { delete(s.store, "key-0") }), []Rule{Linearizable, TrueDeletions}},
		"a list lacks an object":  {moving(func(s *script, _ Object) { s.listWithout("key-0") }), []Rule{TrueDeletions}},
		"a list precedes a delete": {moving(func(s *script, _ Object) {
			s.read(s.store[s.key])
			s.revision++
			s.listWithout(s.key)
			s.deleteUnseen()
		}), []Rule{TrueDeletions}},
		"the erasure of the source is seen": {moving(func(s *script, old Object) {
			s.watch(Step{Key: "key-0", Object: Object{Revision: old.Revision + 1}})
		}), []Rule{TrueDeletions}},
		"a copy has another UID": {moving(func(s *script, _ Object) {
			s.store["key-0"] = Object{s.store["key-0"].Value, s.revision, "other"}
		}), []Rule{SameUID}},
		"a copy shares the revision of a write": {func(s *script) {
			clean(s)
			s.store["key-0"] = Object{s.store["key-0"].Value, s.revision, "uid-key-0"}
			s.relist()
		}, []Rule{OneHistory}},
		"a move keeps the revisions":    {func(s *script) { s.calm(); s.next(); s.kind.Moves = 1; s.calm() }, []Rule{Linearizable, OneHistory}},
		"a kind that should stay moves": {func(s *script) { clean(s); s.kind.Moves = 0 }, []Rule{Linearizable, OneHistory}},
		"a watcher does not list again": {func(s *script) {
			s.calm()
			s.next()
			s.kind.Moves = 1
			s.fault(Nothing, func() { s.copyAll(); s.read(s.store[s.key]) })
		}, []Rule{WatchCatchUp}},
	})
}
