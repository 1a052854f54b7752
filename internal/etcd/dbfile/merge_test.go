package dbfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/lease/leasepb"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// marker begins each value, and no two are alike.
var marker = regexp.MustCompile(`<value \d+ \d+>`)

// play writes a random history. Every source begins at revision 1, so their revisions collide.
func (s store) play(random *rand.Rand, source, largest int) {
	const leases = 8
	s.write(func(tx backend.UnsafeWriter) {
		for i := 1; i <= leases; i++ {
			schema.MustUnsafePutLease(tx, &leasepb.Lease{ID: int64(source*leases + i), TTL: int64(source*leases + i + 60)})
		}
	})
	for step := range 400 {
		key := fmt.Appendf(nil, "/%s/%d/%02d", []string{"wanted", "foreign"}[random.IntN(2)], source, random.IntN(40))
		switch percent := random.IntN(100); {
		case percent < 2:
			s.compact()
		case percent < 5:
			s.DeleteRange(key, fmt.Appendf(nil, "%s:", key[:len(key)-1]))
		case percent < 20:
			s.DeleteRange(key, nil)
		default:
			id := lease.NoLease
			if percent < 30 {
				id = lease.LeaseID(source*leases + 1 + random.IntN(leases))
			}
			s.Put(key, fmt.Appendf(nil, "<value %d %d>%s", source, step, strings.Repeat(".", random.IntN(largest))), id)
		}
	}
}

func TestMergeKeepsExactlyTheLiveWantedKeys(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g, random, largest := NewWithT(t), rand.New(rand.NewPCG(seed, 0)), 6<<10
			if seed == 2 {
				largest = batchBytes / 24 // so that it takes several transactions
			}
			wanted := func(key []byte) bool { return bytes.HasPrefix(key, []byte("/wanted/")) }
			want, wantLeases, wantMarkers := map[string]version{}, map[int64]int64{}, sets.New[string]()
			var sources []Source
			for source := range 1 + int(seed%3) {
				s := newStore(t)
				s.play(random, source, largest)
				for key, v := range s.live() {
					if wanted([]byte(key)) {
						want[key], wantLeases[v.lease] = v, v.lease+60
						wantMarkers.Insert(marker.FindString(v.value))
					}
				}
				sources = append(sources, Source{Database: s.close(), Wanted: wanted})
			}
			delete(wantLeases, 0)
			g.Expect(want).NotTo(BeEmpty())

			path := filepath.Join(t.TempDir(), "seed")
			size, err := Merge(t.Context(), path, sources...)
			g.Expect(err).NotTo(HaveOccurred())
			data, err := os.ReadFile(path)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(size > batchBytes).To(Equal(seed == 2))
			g.Expect(bytes.Contains(data, []byte("foreign"))).To(BeFalse())
			g.Expect(sets.New(marker.FindAllString(string(data), -1)...)).To(Equal(wantMarkers))

			merged, leases := openStore(g, path), map[int64]int64{}
			defer merged.close()
			g.Expect(merged.live()).To(Equal(want))
			for _, l := range schema.MustUnsafeGetAllLeases(merged.backend.ReadTx()) {
				leases[l.ID] = l.TTL
			}
			g.Expect(leases).To(Equal(wantLeases))
		})
	}
}

func TestMergeTakesAnEarlierRevisionOrSaysThatItIsGone(t *testing.T) {
	g, s := NewWithT(t), newStore(t)
	s.play(rand.New(rand.NewPCG(1, 0)), 0, 100)
	s.Put([]byte("/expired"), []byte("its lease is not stored"), 99)
	want, at := s.live(), s.Rev()
	s.DeleteRange([]byte("/"), []byte("0"))
	s.Put([]byte("/later"), nil, lease.NoLease)
	source := Source{Database: s.close(), Wanted: everything, At: at, LeaseMargin: 60}

	path := filepath.Join(t.TempDir(), "seed")
	g.Expect(Merge(t.Context(), path, source)).Error().NotTo(HaveOccurred())
	merged := openStore(g, path)
	defer merged.close()
	g.Expect(merged.live()).To(Equal(want))
	g.Expect(schema.MustUnsafeGetAllLeases(merged.backend.ReadTx())).To(ContainElement(And(HaveField("ID", int64(99)), HaveField("TTL", int64(60)))))

	for _, source.At = range []int64{1, at + 100} {
		g.Expect(Merge(t.Context(), filepath.Join(t.TempDir(), "seed"), source)).Error().To(MatchError(ErrNoSuchRevision))
	}
}
