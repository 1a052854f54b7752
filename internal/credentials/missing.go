package credentials

import (
	"context"
	"fmt"
	"slices"

	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Missing names the items that the record calls for, that the store lacks, and that do not follow
// from the others. It writes nothing. Sync takes them for lost, so a caller that may yet get them,
// as from a backup, asks first.
func Missing(ctx context.Context, store Getter, p *plane.Plane) ([]string, error) {
	if !p.Record.KeysIssued {
		return nil, nil
	}
	c, needed := catalogOf(p), []Item{signingKey}
	if p.Record.Keyring > 0 {
		needed = append(needed, Keyring)
	}
	for _, item := range c.authorities {
		switch r, successor := p.Record.Trust.Rotation(item.Name), successorItem(item); {
		case slices.Contains(c.unissued, item.Name):
		case r.Step == record.DropOld:
			files, err := store.Get(ctx, item)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", item.Name, err)
			}
			if k, err := parseKeyed(files); err != nil || k.ID() != r.To {
				needed = append(needed, successor) // it has yet to be copied
			}
		case !overlaps(r.Step):
			needed = append(needed, item)
		case !r.Lost:
			needed = append(needed, item, successor)
		default:
			// The authority was gone before, so what it signed cannot be made again.
			needed = append(needed, successor)
			for _, l := range c.leavesOf(item) {
				needed = append(needed, l.item)
			}
		}
	}
	var names []string
	for _, item := range needed {
		files, err := store.Get(ctx, item)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", item.Name, err)
		}
		if len(files) == 0 {
			names = append(names, item.Name)
		}
	}
	return names, nil
}
