package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"go.etcd.io/bbolt"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardplane/shardplane/internal/backup/owners"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// stageSnapshot imports one cluster from the snapshot of an etcd that may hold several, and other things too.
func (j Job) stageSnapshot(ctx context.Context, from io.Reader) (*record.Origin, error) {
	j.Step("Reading the snapshot")
	p := piece{database: filepath.Join(j.Dir, "snapshot.db")}
	digest, bare, err := j.fetch(p.database, from)
	if err != nil {
		return nil, err
	}
	origin := &record.Origin{Digest: digest}
	shards := []owners.Shard{{Place: record.Place{Name: shard.Default}, Database: p.database}}
	if err := dbfile.View(p.database, func(tx *bbolt.Tx) error {
		all, err := findTenants(ctx, tx)
		if err != nil {
			return err
		}
		partial, err := isShard(ctx, tx)
		if partial && j.Record.Restore.InPlace() {
			err = errors.New("it is the snapshot of one shard of a plane, so the kinds of any other would be lost; give the folder of a backup")
		}
		if err != nil {
			return err
		}
		chosen, err := all.choose(j.Record.KeyPrefix)
		if err != nil {
			return err
		}
		p.only, origin.KeyPrefix, origin.Revision = all.keysOf(chosen), chosen, dbfile.Revision(tx)
		found, err := j.survey(ctx, tx, all, chosen)
		if err != nil {
			return err
		}
		origin.ServiceCIDRs, origin.Summary = found.serviceCIDRs(), fmt.Sprintf("the snapshot's %d keys under %s", found.keys, chosen)
		if bare {
			origin.Summary += ", with no checksum to check them by"
		}
		if partial {
			origin.Summary += ", which are of one shard of a plane, and lack the kinds of any other"
			absent, err := absentKinds(ctx, tx, chosen)
			if err != nil {
				return err
			}
			shards = append(shards, owners.Shard{Place: record.Place{Name: "other", Kinds: absent}})
		}
		if len(all) > 1 {
			origin.Summary += fmt.Sprintf(", which is one of its %d clusters", len(all))
		}
		origin.Summary += found.left.clause() + found.flaws.clause()
		return nil
	}); err != nil {
		return nil, err
	}
	if err := j.fits(origin); err != nil {
		return nil, err
	}
	if err := j.repair(ctx, origin, shards, nil); err != nil {
		return nil, err
	}
	return origin, j.split(ctx, record.Layout{Places: []record.Place{{Name: shard.Default}}}, origin.KeyPrefix, map[string]piece{shard.Default: p})
}

// isShard reports whether Shardplane founded the etcd. Whether its plane had others, it does not say.
func isShard(ctx context.Context, tx *bbolt.Tx) (is bool, _ error) {
	err := dbfile.Live(ctx, tx, func(key []byte) bool { return string(key) == record.IdentityKey }, func(dbfile.Entry) error {
		is = true
		return nil
	})
	return is, err
}

// absentKinds lists those that another shard may have held, because this one has no object of them.
func absentKinds(ctx context.Context, tx *bbolt.Tx, prefix string) ([]string, error) {
	absent, keys := sets.New[string](), stats.PrefixOf(prefix)
	for _, kind := range shard.Kinds() {
		absent.Insert(kind.String())
	}
	present := sets.New[string]()
	err := dbfile.Live(ctx, tx, func([]byte) bool { return true }, func(e dbfile.Entry) error {
		if defined, is := strings.CutPrefix(string(e.Key), keyspace.Definitions(prefix)); is {
			absent.Insert(defined)
		}
		present.Insert(keys.KindOf(string(e.Key)).Name)
		return nil
	})
	return sets.List(absent.Difference(present)), err
}
