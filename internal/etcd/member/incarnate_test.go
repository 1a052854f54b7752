package member

import (
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"go.etcd.io/bbolt"

	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router/trail"
)

func TestARebuildBringsNoTrailBackAfterTheTouch(t *testing.T) {
	g, database := NewWithT(t), filepath.Join(t.TempDir(), "db")
	rec := &record.Record{Shards: []record.Shard{{Name: "default", Generation: 2}}, Moves: record.Moves{Trail: true}}
	f := founding{routing: map[string][]byte{trail.Folder.Start + "/registry/key": []byte("7")}}
	rebuild := func() (notes int) {
		f.identity.Incarnation.StartRevision += 100
		f.touched = touched(rec, &rec.Shards[0])
		g.Expect(incarnate(database, seed{}, f)).To(Succeed())
		f.routing = nil
		g.Expect(dbfile.View(database, func(tx *bbolt.Tx) error {
			return dbfile.Live(t.Context(), tx, func(key []byte) bool { return string(key) > trail.Folder.Start }, func(dbfile.Entry) error {
				notes++
				return nil
			})
		})).To(Succeed())
		return notes
	}
	g.Expect(rebuild()).To(Equal(1))
	g.Expect(rebuild()).To(Equal(1), "routers still show it")
	rec.Moves.Trail = false
	g.Expect(rebuild()).To(BeZero())
}
