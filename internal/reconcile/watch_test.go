package reconcile

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/support/shard"
)

// quietRuntime runs one healthy member, and counts how often it is inspected.
type quietRuntime struct {
	Runtime
	etcd        etcdcluster.Cluster
	members     observed.Members
	calm        bool
	inspections int
}

func (r *quietRuntime) Inspect(context.Context, *record.Record, shard.Shard, Source) (observed.Members, error) {
	r.inspections++
	return r.members, nil
}

func (r *quietRuntime) Etcd(context.Context, shard.Shard) (Etcd, error) {
	return Reach(defrag.Shard{Cluster: r.etcd}), nil
}

func (r *quietRuntime) Calm(context.Context, shard.Shard, []string) bool { return r.calm }
func (*quietRuntime) Target() runbook.Target                             { return "demo" }

func TestACalmShardIsObservedOnlyWhenItsRuntimeSaysSo(t *testing.T) {
	g, etcd := NewWithT(t), testshard.Formed(t, 1, v1alpha1.PersistentVolume)
	task, members := settled(t, 1)
	members.List[0].Name = etcd.Cluster.Members[0].Name
	runtime := &quietRuntime{etcd: etcd.Cluster, members: members, calm: true}
	task.runtime, task.record, task.built, task.shard, task.desired = runtime, etcd.Plane.Record, *etcd.Record(), etcd.Record().Built(), nil
	task.Pace.Settled, task.Pace.Calm = time.Minute, time.Hour

	var report observed.Shard
	job := task.watch()
	afterARound := func() int {
		var again time.Duration
		report, again = job(t.Context(), report)
		g.Expect(report.Problem).To(BeEmpty())
		g.Expect(again).To(Equal(task.Pace.Settled))
		return runtime.inspections
	}
	g.Expect(afterARound()).To(Equal(1))
	g.Expect(afterARound()).To(Equal(1))
	job = task.watch()
	g.Expect(afterARound()).To(Equal(2), "a pass may have brought a change")
	runtime.calm = false
	g.Expect(afterARound()).To(Equal(3))
	runtime.calm = true
	g.Expect(afterARound()).To(Equal(3))
}

func TestABusyOperatorPutsOffWhatIsCalmButNotForEver(t *testing.T) {
	for _, c := range []struct {
		age         time.Duration
		busy, waits bool
	}{
		{4 * time.Minute, false, true},
		{6 * time.Minute, false, false},
		{19 * time.Minute, true, true},
		{21 * time.Minute, true, false},
	} {
		r := Reconciler{Options: Options{Pace: Pace{Calm: 5 * time.Minute, Busy: 20 * time.Minute}, Busy: func() bool { return c.busy }}}
		NewWithT(t).Expect(r.canWait(time.Now().Add(-c.age))).To(Equal(c.waits), "%+v", c)
	}
}

func TestOneSilentMemberIsDoubtedWhileItPassesItsProbes(t *testing.T) {
	g := NewWithT(t)
	_, members := settled(t, 3)
	oneDown := testshard.StateOf([]string{"L", "D", "-"})
	g.Expect(contradicts(members, testshard.StateOf([]string{"L", "-", "-"}))).To(BeFalse())
	g.Expect(contradicts(members, oneDown)).To(BeTrue())
	members.List[1].Ready = false
	g.Expect(contradicts(members, oneDown)).To(BeFalse())
}
