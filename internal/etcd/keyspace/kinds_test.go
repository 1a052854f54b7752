package keyspace_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestEveryCustomKindIsCarriedOnceFromAnyLayoutToAnyOther(t *testing.T) {
	entries := []string{"*.a.io", "x.a.io", "xs.a.io", "*.a.io.uk", "x.b.io", "secrets", "*.secrets.io"}
	folders := map[string]string{
		"x.a.io": "a.io/x", "xs.a.io": "a.io/xs", "x-y.a.io": "a.io/x-y", "x.a.io.uk": "a.io.uk/x",
		"x.b.io": "b.io/x", "y.b.io": "b.io/y", "secrets": "secrets", "x.secrets.io": "secrets.io/x",
	}
	rapid.Check(t, func(t *rapid.T) {
		g := NewGomega(func(message string, _ ...int) { t.Fatal(message) })
		draw := func(generation int) (l record.Layout) {
			for _, name := range []string{"default", "one", "two"} {
				l.Places = append(l.Places, record.Place{Name: name, Generation: generation})
			}
			for _, entry := range entries {
				if i := rapid.IntRange(0, 2).Draw(t, entry); i > 0 {
					l.Places[i].Kinds = append(l.Places[i].Kinds, entry)
				}
			}
			return l
		}
		before, after := draw(1), draw(2)
		transfers := keyspace.Transfers(before, after, "/registry")
		for kind, folder := range folders {
			for _, key := range []string{"/registry/" + folder, "/registry/" + folder + "/name"} {
				var ways []string
				for _, transfer := range transfers {
					if transfer.Ranges.Has(key) {
						ways = append(ways, transfer.From.Name+" "+transfer.To.Name)
						g.Expect(transfer.Carries(kind)).To(BeTrue(), kind)
					}
				}
				g.Expect(ways).To(ConsistOf(before.Of(kind).Name+" "+after.Of(kind).Name), key)
			}
		}
	})
}
