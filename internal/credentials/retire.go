package credentials

import (
	"context"
	"fmt"
	"slices"

	"github.com/shardplane/shardplane/internal/plane"
)

// Retire deletes what only the other side of a move needed, which must be in its last phase. It
// returns the names, some of which are those of authorities.
func Retire(ctx context.Context, store Store, p *plane.Plane) (names []string, _ error) {
	kept := Items(p)
	for _, item := range Items(p.Other()) {
		if slices.ContainsFunc(kept, func(k Item) bool { return k.Name == item.Name }) {
			continue
		}
		doomed := []Item{item}
		if slices.Contains(item.Files, caKey) {
			doomed = append(doomed, successorItem(item))
		}
		for _, d := range doomed {
			if err := store.Delete(ctx, d); err != nil {
				return nil, fmt.Errorf("delete %s: %w", d.Name, err)
			}
		}
		names = append(names, item.Name)
	}
	return names, nil
}
