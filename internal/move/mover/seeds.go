package mover

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/move/copier"
)

// SnapshotTime is the longest that a limit draws a snapshot out. While one is open, its member can reuse no page.
const SnapshotTime = time.Minute

var errNoRoom = errors.New("raise the quota, or give it fewer kinds")

// writeSeeds splits the sources' snapshots as a restore splits a backup. Each key keeps its revision.
func (a *attempt) writeSeeds(ctx context.Context, revisions map[string]int64) (err error) {
	work := filepath.Join(a.Dir, "work")
	if err := cmp.Or(os.RemoveAll(work), os.MkdirAll(work, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	snapshotOf := func(source string) string { return filepath.Join(work, source+".db") }
	for _, s := range a.sources {
		if err := a.snapshot(ctx, s, snapshotOf(s.Name)); err != nil {
			return fmt.Errorf("take a snapshot of shard %s: %w", s.Name, err)
		}
	}
	for _, to := range keyspace.Destinations(a.transfers) {
		var parts []dbfile.Source
		for _, t := range a.transfers {
			if t.To.Is(to) {
				wanted := func(key []byte) bool { return t.Ranges.Has(string(key)) }
				parts = append(parts, dbfile.Source{Database: snapshotOf(t.From.Name), Wanted: wanted, At: revisions[t.From.Name], LeaseMargin: copier.LeaseMargin})
			}
		}
		seed := restore.SeedFile(work, to.Name)
		size, err := dbfile.Merge(ctx, seed, parts...)
		if quota := a.built(to).QuotaBytes; err == nil && size > etcdcluster.Usable(quota) {
			err = fmt.Errorf("they take %s of its quota of %s; %w", humanize.IBytes(uint64(size)), humanize.IBytes(uint64(quota)), errNoRoom)
		}
		if err == nil {
			err = os.Rename(seed, restore.SeedFile(a.Dir, to.Name))
		}
		if err != nil {
			return fmt.Errorf("gather the objects of shard %s: %w", to.Name, err)
		}
	}
	return nil
}

// snapshot spares the leader, if another member has all that is needed.
func (a *attempt) snapshot(ctx context.Context, s source, path string) error {
	cluster, err := a.Cluster(a.built(s.Place).Built())
	if err != nil {
		return err
	}
	state := cluster.Observe(ctx)
	members := slices.DeleteFunc(state.Healthy(), func(m etcdcluster.MemberState) bool { return m.Revision < s.hold.Revision })
	if len(members) == 0 {
		return errors.New(cmp.Or(state.Problems(), "no member is up to date"))
	}
	from := members[max(0, slices.IndexFunc(members, func(m etcdcluster.MemberState) bool { return !m.Leader }))]
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	var limit copier.Limit
	if a.BytesPerSecond > 0 {
		limit = copier.NewLimit(max(a.BytesPerSecond, from.DBSize/int64(SnapshotTime.Seconds())))
	}
	buffered := bufio.NewWriterSize(file, 1<<20)
	checked := dbfile.NewSnapshotWriter(buffered)
	return cmp.Or(cluster.Snapshot(ctx, from.Member, limited{ctx, checked, limit}), checked.Check(), buffered.Flush(), file.Close())
}

type limited struct {
	ctx   context.Context
	to    io.Writer
	limit copier.Limit
}

func (l limited) Write(p []byte) (int, error) {
	if err := l.limit.Wait(l.ctx, len(p)); err != nil {
		return 0, err
	}
	return l.to.Write(p)
}
