package dbfile

import (
	"bytes"
	"testing"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/server/v3/lease/leasepb"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

func isOwn(key []byte) bool { return bytes.HasPrefix(key, []byte("own/")) }

// freshAt is the database of a cluster that was founded at a revision.
func freshAt(t *testing.T, revision int64) string {
	s := newStore(t)
	for s.Rev() < revision {
		s.Put([]byte("own/identity"), []byte("new"), 0)
	}
	s.compact()
	s.write(func(tx backend.UnsafeWriter) {
		tx.UnsafeCreateBucket(schema.Members)
		tx.UnsafePut(schema.Members, []byte("new"), []byte("a"))
	})
	return s.close()
}

func TestGraftKeepsOnlyKeysAndLeases(t *testing.T) {
	g, old := NewWithT(t), newStore(t)
	cluster := []backend.Bucket{schema.Members, schema.MembersRemoved, schema.AuthUsers, schema.AuthRoles, schema.Auth, schema.Alarm}
	old.write(func(tx backend.UnsafeWriter) {
		schema.MustUnsafePutLease(tx, &leasepb.Lease{ID: 7, TTL: 60})
		for _, bucket := range cluster {
			tx.UnsafeCreateBucket(bucket)
			tx.UnsafePut(bucket, []byte("old"), []byte("a"))
		}
	})
	for _, key := range []string{"/a", "own/identity", "own/verdict", "/a", "own/verdict"} {
		old.Put([]byte(key), []byte("old"), 7)
	}
	seed := old.close()
	g.Expect(Graft(seed, freshAt(t, 6), isOwn)).To(MatchError("the start revision 6 is not above the data's, 6"))
	g.Expect(Graft(seed, freshAt(t, 50), isOwn)).To(Succeed())

	grafted := openStore(g, seed)
	defer grafted.close()
	g.Expect(grafted.Rev()).To(BeEquivalentTo(50))
	g.Expect(grafted.FirstRev()).To(BeEquivalentTo(50), "a watch from before must fail")
	g.Expect(grafted.live()).To(Equal(map[string]version{"/a": {"old", 2, 5, 2, 7}, "own/identity": {"new", 50, 50, 1, 0}}))
	g.Expect(schema.MustUnsafeGetAllLeases(grafted.backend.ReadTx())).To(ConsistOf(HaveField("ID", int64(7))))
	var left []string
	for _, bucket := range cluster {
		g.Expect(grafted.backend.ReadTx().UnsafeForEach(bucket, func(key, _ []byte) error {
			left = append(left, bucket.String()+"/"+string(key))
			return nil
		})).To(Succeed())
	}
	g.Expect(left).To(ConsistOf("members/new"))
}
