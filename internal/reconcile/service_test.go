package reconcile

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/apiserver/admin"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

// leases is an API in which each controller's Lease was last renewed at one time.
type leases struct {
	API
	renewed time.Time
	term    time.Duration
	refusal string
	// behind makes them held, by a node whose clock is that slow.
	behind time.Duration
}

func (l *leases) Lease(context.Context, string) (admin.Lease, error) {
	if l.behind > 0 {
		l.renewed = time.Now().Add(-l.behind)
	}
	return admin.Lease{Renewed: l.renewed, Term: l.term}, nil
}

func (l *leases) LeaseRefusal(context.Context, string) string { return l.refusal }
func (*leases) HasDefaultAccount(context.Context) bool        { return true }

func TestOnlyALeaseThatALiveControllerRenewsCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, api := NewWithT(t), &leases{renewed: time.Now(), term: 15 * time.Second}
		time.Sleep(time.Second)
		task := apiTask{controllers: [2]time.Time{time.Now(), time.Now()}}
		var report observed.API
		after := func(d time.Duration) observed.Leaders {
			time.Sleep(d)
			report.Leaders = task.checkLeaders(t.Context(), api, report)
			return report.Leaders
		}

		g.Expect(after(0)).To(And(HaveField("Problem", HaveSuffix("does not hold its Lease")), HaveField("Lasting", false)), "it is a dead process's")
		g.Expect(after(10*time.Second)).To(HaveField("Lasting", false), "a handover takes a while")
		api.refusal = "failed calling webhook"
		g.Expect(after(time.Second)).To(And(HaveField("Problem", HaveSuffix(api.refusal)), HaveField("Lasting", true)))
		api.refusal = ""
		g.Expect(after(time.Minute)).To(HaveField("Lasting", true))

		api.renewed = api.renewed.Add(time.Millisecond)
		g.Expect(after(time.Second)).To(BeZero(), "it changes, whatever the clocks say")
		api.renewed = time.Now()
		g.Expect(after(time.Second)).To(BeZero())
		g.Expect(after(time.Minute).Problem).NotTo(BeEmpty())
	})
}

func TestNeitherASlowClockNorALongTermIsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, started := NewWithT(t), time.Now()
		task := apiTask{controllers: [2]time.Time{started, started}}
		former := &leases{renewed: started.Add(-time.Second), term: 4 * time.Minute}
		first := observed.API{Leaders: task.checkLeaders(t.Context(), former, observed.API{})}
		time.Sleep(former.term)
		g.Expect(task.checkLeaders(t.Context(), former, first)).To(HaveField("Lasting", false))

		g.Expect(task.checkLeaders(t.Context(), &leases{term: 15 * time.Second, behind: time.Minute}, observed.API{})).To(BeZero())
	})
}

func TestAControllerWithALeaseOfAnotherNameIsNotJudged(t *testing.T) {
	var programs observed.Programs
	for _, name := range controllers {
		programs.Instances = append(programs.Instances, observed.Instance{Program: name, Ready: true, Since: created})
	}
	spec := testshard.Spec(t, "configuration: {scheduler: {flags: {leader-elect-resource-name: mine}}}").Spec
	NewWithT(t).Expect(controllersSince(programs, spec.Configuration)).To(Equal([2]time.Time{created, {}}))
}
