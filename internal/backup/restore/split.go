package restore

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// piece is the database of one of a source's shards.
type piece struct {
	database string
	// only, if set, picks the keys that may leave it.
	only func(key string) bool
}

// split makes the seeds from the pieces of a layout, and deletes those. A piece that all goes to one
// shard, and is all of that shard, becomes its seed as it is.
func (j Job) split(ctx context.Context, from record.Layout, prefix string, pieces map[string]piece) error {
	var into record.Layout
	for _, s := range j.Record.Destination() {
		// No place of a source has a generation, so every key is in some transfer.
		into.Places = append(into.Places, record.Place{Name: s.Name, Kinds: s.Kinds, Generation: 1})
	}
	transfers := slices.DeleteFunc(keyspace.Transfers(from, into, prefix), func(t keyspace.Transfer) bool { return pieces[t.From.Name].database == "" })
	for _, s := range j.Record.Destination() {
		var sources []dbfile.Source
		var whole piece
		for _, t := range transfers {
			if p := pieces[t.From.Name]; t.To.Name == s.Name {
				sources = append(sources, dbfile.Source{Database: p.database, Wanted: func(key []byte) bool {
					return t.Ranges.Has(string(key)) && (p.only == nil || p.only(string(key)))
				}})
				if p.only == nil && !slices.ContainsFunc(transfers, func(o keyspace.Transfer) bool { return o.From.Is(t.From) != o.To.Is(t.To) }) {
					whole = p
				}
			}
		}
		if err := j.seed(ctx, s, whole, sources); err != nil {
			return err
		}
	}
	for _, p := range pieces {
		if err := os.RemoveAll(p.database); err != nil {
			return err
		}
	}
	return nil
}

// seed leaves a tenth of the shard's quota free. A whole piece that is larger may fit without its history.
func (j Job) seed(ctx context.Context, s record.Shard, whole piece, sources []dbfile.Source) error {
	file, room := SeedFile(j.Dir, s.Name), etcdcluster.Usable(s.QuotaBytes)
	if whole.database != "" {
		info, err := os.Stat(whole.database)
		if err != nil {
			return err
		}
		if info.Size() <= room {
			return os.Rename(whole.database, file)
		}
	}
	if len(sources) > 0 {
		j.Step("Gathering the objects of shard " + s.Name)
	}
	size, err := dbfile.Merge(ctx, file, sources...)
	if err != nil {
		return fmt.Errorf("gather the objects of shard %s: %w", s.Name, err)
	}
	if size > room {
		return fmt.Errorf("shard %s would need %s of its quota of %s; raise the quota, or give it fewer kinds", s.Name, humanize.IBytes(uint64(size)), humanize.IBytes(uint64(s.QuotaBytes)))
	}
	return nil
}
