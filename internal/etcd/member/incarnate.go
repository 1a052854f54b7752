package member

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/auth"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3alarm"
	"go.etcd.io/etcd/server/v3/etcdserver/apply"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router/trail"
)

// incarnate turns a database into the first state of an incarnation: the entries applied, no alarm,
// the new identity, and the start revision with all before it compacted, so that watchers list again.
func incarnate(database string, from seed, f founding) (err error) {
	value, err := json.Marshal(f.identity)
	if err != nil {
		return err
	}
	db := backend.NewDefaultBackend(quiet, database)
	defer func() { err = errors.Join(err, db.Close()) }()
	alarms, err := v3alarm.NewAlarmStore(quiet, schema.NewAlarmBackend(quiet, db))
	if err != nil {
		return err
	}
	cluster := membership.NewCluster(quiet)
	leases := lease.NewLessor(quiet, db, cluster, lease.LessorConfig{})
	defer leases.Stop()
	store := mvcc.NewStore(quiet, db, leases, mvcc.StoreConfig{})

	err = replay(from.entries, apply.ApplierOptions{
		Logger: quiet, Backend: db, KV: store, Lessor: leases, AlarmStore: alarms, Cluster: cluster,
		RaftStatus: noRaft{}, QuotaBackendBytesCfg: -1,
	})
	for _, alarm := range alarms.Get(pb.AlarmType_NONE) {
		alarms.Deactivate(types.ID(alarm.MemberID), alarm.Alarm)
	}
	for token, end := range from.inherits {
		stored, _ := json.Marshal(end) // it has only numbers
		store.Put([]byte(inheritedPrefix+token), stored, lease.NoLease)
	}
	for _, key := range slices.Sorted(maps.Keys(f.routing)) {
		store.Put([]byte(key), f.routing[key], lease.NoLease)
	}
	if f.touched {
		store.DeleteRange([]byte(trail.Folder.Start), []byte(trail.Folder.End))
	}
	store.Put([]byte(keyspace.CompactionKey), []byte(keyspace.NeverCompacted), lease.NoLease)
	last := store.Put([]byte(record.IdentityKey), value, lease.NoLease)
	if err := errors.Join(err, store.Close()); err != nil {
		return err
	}
	return bumpRevision(db, last, f.identity.Incarnation.StartRevision)
}

// bumpRevision leaves the marks that `etcdutl snapshot restore --bump-revision --mark-compacted` does.
// That tool cannot be asked to, because the log must be replayed at its own revisions first.
func bumpRevision(db backend.Backend, from, to int64) error {
	if to <= from {
		return fmt.Errorf("the start revision %d is not above the data's, %d", to, from)
	}
	tx := db.BatchTx()
	tx.LockOutsideApply()
	tx.UnsafePut(schema.Key, mvcc.RevToBytes(mvcc.Revision{Main: to}, mvcc.NewRevBytes()), []byte{})
	mvcc.UnsafeSetScheduledCompact(tx, to)
	tx.Unlock()
	db.ForceCommit()
	return nil
}

// replay applies entries as etcd would, whether or not this member had heard that they were committed.
// The database lags behind the log, and a write is acknowledged once a majority of logs have it.
func replay(entries []*raftpb.Entry, options apply.ApplierOptions) error {
	if len(entries) == 0 {
		return nil
	}
	tokens, err := auth.NewTokenProvider(options.Logger, "", nil, 0)
	if err != nil {
		return err
	}
	options.AuthStore = auth.NewAuthStore(options.Logger, schema.NewAuthBackend(options.Logger, options.Backend), tokens, 0)
	applier := apply.NewUberApplier(options)
	for _, entry := range entries {
		var r pb.InternalRaftRequest
		if entry.GetType() != raftpb.EntryNormal {
			continue
		}
		if err := proto.Unmarshal(entry.Data, &r); err != nil {
			return fmt.Errorf("entry %d of the log: %w", entry.GetIndex(), err)
		}
		// An alarm, or etcd's authentication, decides which of the writes after it fail. All else concerns the former cluster.
		if r.Put != nil || r.DeleteRange != nil || r.Txn != nil || r.LeaseGrant != nil || r.LeaseRevoke != nil || r.Alarm != nil || changesAuth(&r) {
			applier.Apply(&apply.InternalRaftRequestWrapper{InternalRaftRequest: &r, SkipRangeExecution: true}, membership.ApplyBoth)
		}
	}
	return options.AuthStore.Close()
}

func changesAuth(r *pb.InternalRaftRequest) bool {
	return r.AuthEnable != nil || r.AuthDisable != nil || r.AuthUserAdd != nil || r.AuthUserDelete != nil || r.AuthUserGrantRole != nil ||
		r.AuthRoleAdd != nil || r.AuthRoleDelete != nil || r.AuthRoleGrantPermission != nil
}

// noRaft fills the headers of answers that nobody reads.
type noRaft struct{ apply.RaftStatusGetter }

func (noRaft) MemberID() types.ID { return 0 }
func (noRaft) Term() uint64       { return 0 }
