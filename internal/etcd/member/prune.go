package member

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// pruneInterval is short because a database can soon need the room. Most looks only list a directory.
const pruneInterval = 10 * time.Second

// ownKeys spans those with which a shard describes itself.
var ownKeys = keyspace.Range{Start: record.IdentityKey, End: clientv3.GetPrefixRangeEnd(inheritedPrefix)}

// KeepPruning calls Prune for the volumes of one shard, until ctx ends.
func KeepPruning(ctx context.Context, volumes func() []string, connect func() (etcdcluster.Cluster, error)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, volume := range volumes() {
			warnOfPruning(volume, Prune(ctx, volume, connect))
		}
	}, failpoint.Period(pruneInterval))
}

func warnOfPruning(volume string, err error) {
	if err != nil {
		slog.Warn("cannot prune the data that was set aside", "volume", volume, "cause", err)
	}
}

// Prune deletes the data that was set aside on a member's volume, once that is old or in the way.
// It deletes only what the shard has too, and nothing while the shard has no quorum to show that.
func Prune(ctx context.Context, volume string, connect func() (etcdcluster.Cluster, error)) error {
	if err := os.RemoveAll(filepath.Join(volume, discardedDir)); err != nil {
		return err
	}
	found := listSetAside(volume)
	if len(found) == 0 {
		return nil
	}
	cluster, err := connect()
	if err != nil {
		return err
	}
	return pruneServed(ctx, volume, found, cluster, false)
}

// pruneServed judges by what a quorum serves, if there is one.
func pruneServed(ctx context.Context, volume string, found []setAside, cluster etcdcluster.Cluster, inMemory bool) error {
	if len(found) == 0 {
		return nil
	}
	state := cluster.Observe(ctx)
	if !state.Available() {
		return nil
	}
	witness := state.Healthy()[0]
	shard := shardData{inherited: inheritance{}, inMemory: inMemory}
	if err := cluster.Call(witness.Member, func(conn *grpc.ClientConn) error {
		ctx, cancel := context.WithTimeout(ctx, membershipTimeout)
		defer cancel()
		own, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte(ownKeys.Start), RangeEnd: []byte(ownKeys.End)})
		for _, kv := range own.GetKvs() {
			err = errors.Join(err, shard.note(kv.Key, kv.Value))
		}
		return err
	}); err != nil {
		return fmt.Errorf("ask %s what its shard holds: %w", witness.Name, err)
	}
	free, err := defrag.FreeBytes(volume)
	if err != nil {
		return err
	}
	// A member that joins needs room for the database, and then for the copy that defragments it.
	return prune(found, shard, free >= 3*witness.DBSize+3*defrag.LogSegment)
}

// pruneForFounder frees all the room that it can, judging by the database that the shard is to be founded on.
func (m Member) pruneForFounder(ctx context.Context, database string) error {
	// An empty start has no identity to judge by, so all stays.
	shard := shardData{inherited: inheritance{}}
	err := dbfile.View(database, func(tx *bbolt.Tx) error {
		shard.revision = dbfile.Revision(tx)
		own := func(key []byte) bool { return keyspace.Ranges{ownKeys}.Has(string(key)) }
		return dbfile.Live(ctx, tx, own, func(e dbfile.Entry) error { return shard.note(e.Key, e.Value) })
	})
	if err != nil {
		return err
	}
	return prune(listSetAside(m.Volume), shard, false)
}

// discardSetAside is for a shard in memory that begins a new incarnation, and so gives up the former ones.
func (m Member) discardSetAside() (err error) {
	for _, old := range listSetAside(m.Volume) {
		err = errors.Join(err, discard(old.dir))
	}
	return err
}

// note takes in one of the keys with which a shard describes itself.
func (s *shardData) note(key, value []byte) error {
	s.inherited.note(key, value)
	if string(key) != record.IdentityKey {
		return nil
	}
	if err := json.Unmarshal(value, &s.identity); err != nil {
		return fmt.Errorf("read the key %s: %w", record.IdentityKey, err)
	}
	return nil
}
