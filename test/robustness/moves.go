package robustness

import (
	"fmt"
	"maps"
	"slices"
)

// leaves returns the shards as they are after the fault.
func (f Fault) leaves(before []Shard) []Shard {
	if f.Shards != nil {
		return f.Shards
	}
	return before
}

func (f Fault) moves(kind string) (times int) {
	for _, moved := range f.Moves {
		if moved.String() == kind {
			times++
		}
	}
	return times
}

// homes returns the shard of each kind.
func homes(shards []Shard) map[string]string {
	home := map[string]string{}
	for _, s := range shards {
		for _, kind := range s.Kinds {
			home[kind.String()] = s.Name
		}
	}
	return home
}

func validateMoves(shards []Shard, f Fault) error {
	before, after := homes(shards), homes(f.leaves(shards))
	if was, is := slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after)); !slices.Equal(was, is) {
		return fmt.Errorf("leaves the kinds %s, and the target has %s", is, was)
	}
	for kind, home := range after {
		if home != before[kind] && f.moves(kind) == 0 {
			return fmt.Errorf("takes %s to shard %s, but Moves lacks it", kind, home)
		}
	}
	return nil
}
