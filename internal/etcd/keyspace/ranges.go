// Package keyspace says which etcd keys belong to a kind, and which of them a change of layout moves. It is pure.
package keyspace

import (
	"cmp"
	"slices"
)

// Range is the keys from Start up to, but without, End.
type Range struct {
	Start string `json:"start"`
	End   string `json:"end"`
}

// Edge is both the lowest key and, as an End, etcd's word for no end.
const Edge = "\x00"

// Key is the range of one key.
func Key(key string) Range { return Range{key, key + "\x00"} }

// Folder is the range of the keys that begin with name and a slash.
func Folder(name string) Range { return Range{name + "/", name + "0"} }

// Ranges are in order, and neither overlap nor touch.
type Ranges []Range

// Union returns the keys that are in any of the ranges.
func Union(ranges ...Range) (all Ranges) {
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return cmp.Compare(a.Start, b.Start) }) {
		switch last := len(all) - 1; {
		case last < 0 || all[last].End != Edge && all[last].End < r.Start:
			all = append(all, r)
		case all[last].End != Edge && (r.End == Edge || all[last].End < r.End):
			all[last].End = r.End
		}
	}
	return all
}

// Others returns every key that is not in the ranges.
func (all Ranges) Others() (others Ranges) {
	start := Edge
	for _, r := range all {
		if start < r.Start {
			others = append(others, Range{start, r.Start})
		}
		if start = r.End; start == Edge {
			return others
		}
	}
	return append(others, Range{start, Edge})
}

// Without returns the keys that are in the ranges, but in none of those.
func (all Ranges) Without(those Ranges) Ranges {
	return Union(slices.Concat(all.Others(), those)...).Others()
}

// Has reports whether a key is in one of the ranges.
func (all Ranges) Has(key string) bool {
	return slices.ContainsFunc(all, func(r Range) bool { return r.Start <= key && (r.End == Edge || key < r.End) })
}
