package reconcile

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// leases is an API in which each controller's Lease was last renewed at one time.
type leases struct {
	API
	renewed time.Time
	refusal string
}

func (l *leases) LeaseRenewal(context.Context, string) (time.Time, error) { return l.renewed, nil }
func (l *leases) LeaseRefusal(context.Context, string) string             { return l.refusal }
func (*leases) HasDefaultAccount(context.Context) bool                    { return true }

func TestOnlyALeaseThatALiveControllerRenewsCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, api := NewWithT(t), &leases{renewed: time.Now()}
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
