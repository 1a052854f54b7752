package keyspace

import (
	"slices"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

const (
	// CompactionKey is kube-apiserver's note of its last compaction. An apiserver that has seen the
	// key panics if it is gone, so every history must have it.
	CompactionKey = "compact_rev_key"
	// NeverCompacted is its first value.
	NeverCompacted = "0"
)

// own are the keys that describe one etcd cluster, and are wrong for any other.
var own = []Range{Folder("shardplane"), Key(CompactionKey)}

// Own reports whether a key describes its etcd cluster.
func Own(key string) bool { return Ranges(own).Has(key) }

// Transfer is what one etcd cluster hands to another.
type Transfer struct {
	From, To record.Place
	// Kinds is empty between two generations of the default shard, which hand on all that no other shard has.
	Kinds  []string
	Ranges Ranges
}

// Carries reports whether a kind that goes from From to To is part of this transfer.
func (t Transfer) Carries(kind string) bool {
	return t.Kinds == nil || slices.Contains(t.Kinds, kind) || slices.Contains(t.Kinds, record.WholeGroup(shard.ParseKind(kind).APIGroup))
}

// Transfers lists what it takes to get from one layout to another.
func Transfers(before, after record.Layout, prefix string) (all []Transfer) {
	oldDefault, newDefault := before.Places[0], after.Places[0]
	elsewhere := slices.Clone(own)
	for _, kind := range Kinds(prefix, before, after) {
		from, to := before.Of(kind.Name), after.Of(kind.Name)
		if from.Is(oldDefault) && to.Is(newDefault) {
			continue
		}
		if elsewhere = append(elsewhere, kind.Keys...); from.Is(to) {
			continue
		}
		i := slices.IndexFunc(all, func(t Transfer) bool { return t.From.Is(from) && t.To.Is(to) })
		if i < 0 {
			i, all = len(all), append(all, Transfer{From: from, To: to})
		}
		all[i].Kinds = append(all[i].Kinds, kind.Name)
		all[i].Ranges = Union(slices.Concat(kind.Keys, all[i].Ranges)...)
	}
	if !oldDefault.Is(newDefault) {
		all = append(all, Transfer{From: oldDefault, To: newDefault, Ranges: Union(elsewhere...).Others()})
	}
	return all
}

// Source is an etcd cluster, and all that leaves it.
type Source struct {
	record.Place
	Leaving Ranges
}

// Sources groups transfers by where they come from.
func Sources(transfers []Transfer) (sources []Source) {
	for _, t := range transfers {
		i := slices.IndexFunc(sources, func(s Source) bool { return s.Is(t.From) })
		if i < 0 {
			i, sources = len(sources), append(sources, Source{Place: t.From})
		}
		sources[i].Leaving = Union(slices.Concat(sources[i].Leaving, t.Ranges)...)
	}
	return sources
}

// Destinations lists where transfers lead.
func Destinations(transfers []Transfer) (places []record.Place) {
	for _, t := range transfers {
		if !slices.ContainsFunc(places, t.To.Is) {
			places = append(places, t.To)
		}
	}
	return places
}

// Held returns the keys that a layout has in one shard. The default one has all that no kind claims.
func Held(layout record.Layout, name, prefix string) Ranges {
	var held, elsewhere []Range
	for _, kind := range Kinds(prefix, layout) {
		if layout.Of(kind.Name).Name == name {
			held = append(held, kind.Keys...)
		} else {
			elsewhere = append(elsewhere, kind.Keys...)
		}
	}
	if name == shard.Default {
		return Union(append(elsewhere, own...)...).Others()
	}
	return Union(held...)
}
