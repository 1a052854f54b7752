package reconcile

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

func TestLagging(t *testing.T) {
	g := NewWithT(t)
	lags := func(shards []conditions.Shard, instances ...observed.Instance) string {
		return lagging([]observed.Workload{{Program: "etcd", Replicas: 1, Keys: "new"}}, observed.Programs{Instances: instances}, shards)
	}
	fresh := observed.Instance{Name: "etcd-0", Program: "etcd", Keys: "new", Ready: true}
	old := observed.Instance{Name: "etcd-1", Program: "etcd", Keys: "old", Ready: true}
	stopping, unready, stranger, renewed := old, fresh, old, old
	stopping.Stopping, unready.Ready, stranger.Program, renewed.Keys = true, false, "another", "new"

	g.Expect(lags(nil, fresh, stranger)).To(BeEmpty())
	for _, instances := range [][]observed.Instance{nil, {old}, {unready}, {fresh, stopping}} {
		g.Expect(lags(nil, instances...)).To(HavePrefix("the instances of etcd "))
	}
	held := []conditions.Shard{{Record: record.Shard{Name: "default"}, Backlog: observed.Backlog{Held: []string{"etcd-1"}}}}
	g.Expect(lags(held, fresh, old)).To(HavePrefix("the update strategy of shard default holds etcd-1"))
	g.Expect(lags(held, fresh, renewed)).To(BeEmpty(), "it is held on another change")
}
