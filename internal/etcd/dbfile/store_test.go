package dbfile

import (
	"context"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/pkg/v3/traceutil"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"
)

// store is etcd's own storage on a file.
type store struct {
	mvcc.KV
	g       Gomega
	path    string
	backend backend.Backend
}

func newStore(t *testing.T) store { return openStore(NewWithT(t), filepath.Join(t.TempDir(), "db")) }

func openStore(g Gomega, path string) store {
	config := backend.DefaultBackendConfig(zap.NewNop())
	config.Path, config.UnsafeNoFsync = path, true
	be := backend.New(config)
	s := store{KV: mvcc.NewStore(zap.NewNop(), be, anyLease{&lease.FakeLessor{}}, mvcc.StoreConfig{}), g: g, path: path, backend: be}
	s.write(schema.UnsafeCreateLeaseBucket)
	return s
}

// anyLease leaves the leases to the test.
type anyLease struct{ lease.Lessor }

func (anyLease) Attach(lease.LeaseID, []lease.LeaseItem) error { return nil }

func (s store) write(edit func(backend.UnsafeWriter)) {
	tx := s.backend.BatchTx()
	tx.LockOutsideApply()
	defer tx.Unlock()
	edit(tx)
}

func (s store) close() string {
	s.g.Expect(s.Close()).To(Succeed())
	s.g.Expect(s.backend.Close()).To(Succeed())
	return s.path
}

func (s store) compact() {
	done, err := s.Compact(traceutil.TODO(), s.Rev())
	s.g.Expect(err).To(Or(Not(HaveOccurred()), MatchError(mvcc.ErrCompacted)))
	<-done
}

type version struct {
	value                           string
	created, modified, count, lease int64
}

func (s store) live() map[string]version {
	found, err := s.Range(context.Background(), []byte{0}, []byte{}, mvcc.RangeOptions{})
	s.g.Expect(err).NotTo(HaveOccurred())
	all := map[string]version{}
	for _, kv := range found.KVs {
		all[string(kv.Key)] = version{string(kv.Value), kv.CreateRevision, kv.ModRevision, kv.Version, kv.Lease}
	}
	return all
}

func everything([]byte) bool { return true }
