package restore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// These keep the memory of a count, and the length of its clause, bounded.
const maxFoldersCounted, maxFoldersNamed = 1000, 5

// leftovers counts the keys that an import does not take.
type leftovers struct {
	total int
	// neighbours are those of other clusters, whose names are not this plane's to see.
	neighbours int
	byFolder   map[string]int
}

func (l *leftovers) add(key string, all tenants) {
	if key == keyspace.CompactionKey || key == record.IdentityKey {
		return // the plane writes its own
	}
	l.total++
	if all.hold(key) {
		l.neighbours++
		return
	}
	if end := strings.IndexByte(key[1:], '/'); end >= 0 {
		key = key[:1+end]
	}
	if folder := fmt.Sprintf("%.40q", key); len(l.byFolder) < maxFoldersCounted || l.byFolder[folder] > 0 {
		l.byFolder[folder]++
	}
}

// clause returns text to end the summary with, or nothing. The largest folders come first.
func (l *leftovers) clause() string {
	if l.total == 0 {
		return ""
	}
	folders := slices.SortedFunc(maps.Keys(l.byFolder), func(a, b string) int {
		return cmp.Or(cmp.Compare(l.byFolder[b], l.byFolder[a]), cmp.Compare(a, b))
	})
	var parts []string
	rest := l.total - l.neighbours
	for _, folder := range folders[:min(len(folders), maxFoldersNamed)] {
		parts = append(parts, fmt.Sprintf("%d under %s", l.byFolder[folder], folder))
		rest -= l.byFolder[folder]
	}
	if l.neighbours > 0 {
		parts = append(parts, fmt.Sprintf("%d of other clusters", l.neighbours))
	}
	if rest > 0 {
		parts = append(parts, fmt.Sprintf("%d elsewhere", rest))
	}
	return fmt.Sprintf("; left behind %d %s outside that prefix: %s", l.total, english.PluralWord(l.total, "key", ""), strings.Join(parts, ", "))
}
