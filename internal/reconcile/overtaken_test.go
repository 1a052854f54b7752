package reconcile

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
)

type storedRecord struct {
	Runtime
	rec *record.Record
}

func (s storedRecord) Record(context.Context) (*record.Record, error) { return s.rec, nil }

func TestASourceThatHasHandedOverIsNotTakenForTheWrongData(t *testing.T) {
	before := &record.Record{ID: "plane", Layout: 1, Shards: []record.Shard{{Name: "alpha", Generation: 1, Kinds: []string{"configmaps", "secrets"}}}}
	after := before.Copy()
	after.Layout, after.Shards[0].Kinds = 2, []string{"secrets"}
	state := etcdcluster.State{{Quorate: true, Identity: new(after.Identity(&after.Shards[0]))}}
	overtaken := func(stored *record.Record) bool {
		return shardTask{runtime: storedRecord{rec: stored}, record: before, built: before.Shards[0]}.overtaken(t.Context(), state)
	}
	g := NewWithT(t)
	g.Expect(overtaken(after)).To(BeTrue())
	g.Expect(overtaken(before)).To(BeFalse(), "under a record that has gone back, it is the wrong data")
}
