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
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/defrag"
	"github.com/shardplane/shardplane/internal/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcdfile"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/record"
)

// pruneInterval is short because a database can soon need the room. Most looks only list a directory.
const pruneInterval = 10 * time.Second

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
	var shard shardData
	if err := cluster.Call(witness.Member, func(conn *grpc.ClientConn) error {
		identity, err := etcdcluster.Get(ctx, conn, record.IdentityKey)
		if err == nil {
			shard, err = describe(identity)
		}
		return err
	}); err != nil {
		return fmt.Errorf("ask %s what its shard holds: %w", witness.Name, err)
	}
	shard.inMemory = inMemory
	free, err := defrag.FreeBytes(volume)
	if err != nil {
		return err
	}
	// A member that joins needs room for the database, and then for the copy that defragments it.
	return prune(found, shard, free >= 3*witness.DBSize+3*defrag.LogSegment)
}

// pruneForFounder frees all the room that it can, judging by the database that the shard is to be founded on.
func (m Member) pruneForFounder(database string) error {
	var shard shardData
	err := etcdfile.View(database, func(tx *bbolt.Tx) (err error) {
		history := tx.Bucket(schema.Key.Name()).Cursor()
		for at, stored := history.Last(); at != nil; at, stored = history.Prev() {
			var kv mvccpb.KeyValue
			if err := proto.Unmarshal(stored, &kv); err != nil {
				return err
			}
			if string(kv.Key) == record.IdentityKey {
				shard, err = describe(&kv)
				shard.revision = etcdfile.Revision(tx)
				return err
			}
		}
		return nil // an empty start has nothing to judge by, so all stays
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

func describe(identity *mvccpb.KeyValue) (shardData, error) {
	shard := shardData{identityRevision: identity.GetModRevision()}
	if err := json.Unmarshal(identity.GetValue(), &shard.identity); err != nil {
		return shardData{}, fmt.Errorf("read the key %s: %w", record.IdentityKey, err)
	}
	return shard, nil
}
