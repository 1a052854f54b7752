package member

import (
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router/guard"
	"github.com/shardplane/shardplane/support/shard"
)

// fencesOf returns the routing keys that stand for the fences which a shard's former history may have had.
// Without them, a router that has not heard of a commit would write here.
func fencesOf(rec *record.Record, s *record.Shard) map[string][]byte {
	if rec.Moves.Layout == 0 || !rec.Now().Has(record.Place{Name: s.Name, Generation: s.Generation}) && !rec.Move.Committed {
		return nil // no kind can have left it
	}
	layout := rec.Serving(s.Name, s.Generation).Now()
	var own, foreign []keyspace.Range
	for _, kind := range keyspace.Kinds(rec.KeyPrefix, layout) {
		if layout.Of(kind.Name).Name == s.Name {
			own = append(own, kind.Keys...)
		} else {
			foreign = append(foreign, kind.Keys...)
		}
	}
	if s.Name != shard.Default {
		foreign = keyspace.Union(own...).Others() // also custom kinds that no shard names any more
	}
	keys := map[string][]byte{guard.Key: nil, guard.Folder + "elsewhere": guard.Rule{Keys: keyspace.Union(foreign...)}.Encode()}
	if !rec.Move.MayBeFenced() {
		return keys
	}
	before, after := rec.Layouts()
	for _, source := range keyspace.Sources(keyspace.Transfers(before, after, rec.KeyPrefix)) {
		if source.Name == s.Name && source.Generation == s.Generation {
			keys[guard.Folder+guard.FenceName(after.Number)] = guard.Rule{Keys: source.Leaving, Move: after.Number}.Encode()
		}
	}
	return keys
}

// touched reports whether apiservers may have dialled a shard themselves since its move. A router that came back
// would else show other revisions than they did.
func touched(rec *record.Record, s *record.Shard) bool {
	return !rec.Moves.Trail && rec.Now().Has(record.Place{Name: s.Name, Generation: s.Generation})
}
