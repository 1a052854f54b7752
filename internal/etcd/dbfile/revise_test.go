package dbfile

import (
	"bytes"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/server/v3/lease"
)

func TestReviseWritesOnlyTheWantedKeysAcrossBatches(t *testing.T) {
	g, s := NewWithT(t), newStore(t)
	const revision, count = 1000, 20
	for i := range count {
		s.Put(fmt.Append(nil, "wanted-", i), []byte("old"), lease.LeaseID(i))
	}
	s.Put([]byte("other"), []byte("old"), lease.NoLease)
	s.DeleteRange([]byte("wanted-0"), nil)
	want, large := s.live(), bytes.Repeat([]byte("n"), 3*batchBytes/count)
	for key, was := range want {
		if key != "other" {
			want[key] = version{value: string(large), created: was.created, modified: revision, count: 2, lease: was.lease}
		}
	}
	path := s.close()

	wanted := func(e Entry) bool { return bytes.HasPrefix(e.Key, []byte("wanted-")) }
	g.Expect(Revise(t.Context(), path, revision, wanted, func(Entry) ([]byte, error) { return large, nil })).To(Succeed())
	g.Expect(Check(path)).To(Succeed())
	s = openStore(g, path)
	defer s.close()
	g.Expect(s.live()).To(Equal(want))
}
