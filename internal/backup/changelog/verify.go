package changelog

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"filippo.io/age"

	"github.com/shardplane/shardplane/internal/backup/archive"
)

// Verify checks each segment from the first that is left. With identities it checks their contents too.
func (l Log) Verify(ctx context.Context, x Index, identities []age.Identity) (count int, _ error) {
	files, err := l.Files(ctx)
	if err != nil {
		return 0, err
	}
	files = slices.DeleteFunc(files, func(f File) bool { return !x.Counts(f) })
	var data bytes.Buffer
	var body Body
	for i, f := range files {
		if i > 0 && f.Number != files[i-1].Number+1 {
			return 0, Missing(files[i-1].Number+1, f.Time)
		}
		data.Reset()
		if err := l.Download(ctx, f, &data); err != nil {
			return 0, err
		}
		s, err := f.Check(data.Bytes())
		if err == nil && len(identities) > 0 {
			if body, err = s.Open(identities, body); err == nil {
				err = body.Each(len(s.Tracks), func(Change) error { return nil }, func(archive.Keys) {})
			}
			if err != nil {
				err = fmt.Errorf("segment %s: %w", f, err)
			}
		}
		if err != nil {
			return 0, err
		}
	}
	if len(files) == 0 || files[len(files)-1].Number != x.Last {
		return 0, Missing(x.Last, x.Mark.Time)
	}
	return len(files), nil
}
