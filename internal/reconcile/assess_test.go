package reconcile

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

var created = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// settled returns a formed shard of a plane in service, whose members are ready on the template "h2".
func settled(t *testing.T, replicas int32) (shardTask, observed.Members) {
	p := testshard.Plane(t, "{}")
	built := &p.Record.Shards[0]
	built.Phase, built.Replicas, p.Record.Completed = record.Formed, replicas, true
	task := shardTask{
		Reconciler: &Reconciler{Options: Options{Pace: Pace{Start: 2 * time.Minute, Restart: 5 * time.Minute}}},
		record:     p.Record, built: *built, shard: built.Built(), desired: new(p.Desired(built.Name)),
	}
	task.desired.Replicas = replicas
	members := observed.Members{Template: "h2", Stamp: "h2/", Current: true, Probed: true}
	for _, name := range task.shard.MemberNames() {
		members.List = append(members.List, observed.Member{
			Name: name, Process: heal.Process{Instance: "pod"}, Created: created, UnreadySince: created, Ready: true, Running: true, Updated: true,
		})
	}
	return task, members
}

// stateOf is that of a single member of the task's shard.
func stateOf(task shardTask, flags string) etcdcluster.State {
	state := testshard.StateOf([]string{flags})
	state[0].Member, state[0].Identity = etcdcluster.Member{Name: "etcd-0"}, new(task.record.Identity(&task.built))
	state[0].Identity.Incarnation = task.built.Incarnation
	return state
}

func TestAssess(t *testing.T) {
	g := NewWithT(t)
	task, members := settled(t, 1)
	assess := func(state etcdcluster.State, age time.Duration) observed.Shard {
		return task.assess(members, state, observed.Shard{}, created.Add(age))
	}
	g.Expect(assess(stateOf(task, "L"), time.Hour)).To(Equal(observed.Shard{
		Available: true, AllHealthy: true, Healthy: 1, Good: "h2", Stamp: "h2/", Incarnation: task.built.Incarnation,
	}))
	foreign := stateOf(task, "L")
	foreign[0].Identity.Plane = "theirs"
	g.Expect(assess(foreign, time.Hour)).To(And(HaveField("WrongData", true), HaveField("Available", false)))
	g.Expect(assess(stateOf(task, "D"), time.Hour)).To(And(
		HaveField("Problem", "etcd-0 is ready, but does not answer the operator"), HaveField("Stuck", BeZero())))

	members.List[0].Ready = false
	g.Expect(assess(stateOf(task, "D"), time.Minute)).To(And(HaveField("Starting", true), HaveField("Stuck", BeZero())))
	g.Expect(assess(stateOf(task, "D"), 6*time.Minute)).To(And(HaveField("Starting", false), HaveField("Stuck", "h2")))
	g.Expect(assess(stateOf(task, "N"), 6*time.Minute)).To(HaveField("Stuck", BeZero()), "a learner may take long")

	members.List[0] = observed.Member{Name: "etcd-0"}
	absent := func(stamp string, age time.Duration) observed.Shard {
		return task.assess(members, nil, observed.Shard{Since: created, MissingSince: created, Stamp: stamp}, created.Add(age))
	}
	g.Expect(absent("h2/", time.Minute)).To(HaveField("Stuck", BeZero()))
	g.Expect(absent("h2/", 6*time.Minute)).To(HaveField("Stuck", "h2"))
	g.Expect(absent("h1/", 6*time.Minute)).To(HaveField("Stuck", BeZero()), "a correction gets its own time")
}

func TestANewPodExcusesAnOutageOnlyBriefly(t *testing.T) {
	g := NewWithT(t)
	task, members := settled(t, 1)
	members.List[0].Ready, members.List[0].Trouble = false, "cannot be scheduled"
	after := func(outage time.Duration) observed.Shard {
		return task.assess(members, stateOf(task, "D"), observed.Shard{Since: created, Outage: true}, created.Add(outage))
	}
	g.Expect(after(10 * time.Second)).To(HaveField("Starting", true))
	g.Expect(after(21 * time.Second)).To(And(HaveField("Starting", false), HaveField("Problem", "etcd-0 cannot be scheduled")))
	task.record.Completed = false
	g.Expect(after(time.Minute)).To(HaveField("Starting", true), "a new plane may be pulling its images")

	back := created.Add(time.Hour)
	g.Expect(task.assess(members, stateOf(task, "L"), after(time.Minute), back)).To(HaveField("Returned", back))
}
