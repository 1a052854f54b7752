package backup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Need is how much a backup wants a shard.
type Need int

const (
	// Unwanted is for Events in memory.
	Unwanted Need = iota
	// Optional is for Leases in memory. While they are down, all other kinds are still backed up.
	Optional
	// Required keeps a backup that lacks durable kinds from ever taking the place of a whole one.
	Required
)

// NeedOf goes by the kinds of a shard, and where it keeps them.
func NeedOf(s record.Shard, includeMemory bool) Need {
	only := func(is func(kind string) bool) bool {
		return !slices.ContainsFunc(s.Kinds, func(kind string) bool { return !is(kind) })
	}
	switch {
	case includeMemory || !s.Built().InMemory():
		return Required
	case only(record.IsEvents):
		return Unwanted
	case only(record.Expendable):
		return Optional
	}
	return Required
}

// leftOut says which kinds a backup lacks, and why.
func leftOut(m *archive.Manifest) string {
	var parts []string
	for _, s := range m.Shards {
		kinds := strings.Join(s.Kinds, ", ")
		switch {
		case s.Problem != "":
			parts = append(parts, fmt.Sprintf("%s, as shard %s was down (%s)", kinds, s.Name, s.Problem))
		case s.Snapshot == nil:
			parts = append(parts, kinds+", which are in memory (--include-memory or includeMemory adds them)")
		}
	}
	return strings.Join(parts, "; ")
}
