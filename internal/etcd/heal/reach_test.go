package heal

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// outage is a shard on volumes that has taken writes, and whose nodes a test powers off.
type outage struct {
	*trial
	*WithT
}

func newOutage(t *testing.T, replicas int32, rebuildAlone bool) outage {
	built := record.Shard{Name: "s", Phase: record.Formed, Replicas: replicas}
	o := outage{trialOf(newWorld(1), built, rebuildAlone, map[string]int{}), NewWithT(t)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(strings.Join(o.story, "\n"))
		}
	})
	o.wait(30 * time.Second)
	o.Expect(o.acknowledged).NotTo(BeEmpty())
	return o
}

// wait returns the last step.
func (o outage) wait(d time.Duration) (step Step) {
	for range d / time.Second {
		var err error
		step, err = o.tick(func() {})
		o.Expect(err).NotTo(HaveOccurred())
	}
	return step
}

// powerOnInTurn brings the nodes back a few seconds apart, and expects every write to be there.
func (o outage) powerOnInTurn() {
	writes := o.acknowledged
	for _, p := range o.pods {
		if !p.gone.IsZero() {
			o.powerOn(p)
			o.wait(o.policy.ReplaceAfter / 3)
		}
	}
	o.Expect(o.wait(time.Minute)).To(BeZero())
	o.Expect(o.healed()).To(BeTrue())
	o.Expect(leaderOf(o.pods).data.log).To(ContainElements(writes))
}

func failedAsOutOfReach() OmegaMatcher {
	return And(HaveField("Phase", v1alpha1.RequestFailed), HaveField("Message", ContainSubstring("out of reach")))
}

func TestNothingChangesWhileEveryNodeIsOff(t *testing.T) {
	asks := map[string]func(outage){
		"the newest": func(o outage) { o.ask(v1alpha1.RecoverFromNewest) },
		"a member":   func(o outage) { o.ask("m0") },
	}
	for _, from := range []string{v1alpha1.RecoverFromNewest, "m0", v1alpha1.RecoverEmpty} {
		asks[from+" by a release that halted it"] = func(o outage) {
			o.ask(from)
			o.built().Halt(record.Requested, from, o.now)
			o.built().Recover = v1alpha1.RequestStatus{Request: o.request, Phase: v1alpha1.RequestRunning}
			for _, p := range o.pods {
				o.recreate(p)
			}
		}
	}
	for name, ask := range asks {
		for _, replicas := range []int32{1, 3} {
			for _, rebuildAlone := range []bool{false, true} {
				t.Run(fmt.Sprint(name, " of ", replicas, ", rebuilt alone ", rebuildAlone), func(t *testing.T) {
					o := newOutage(t, replicas, rebuildAlone)
					history := o.history
					o.powerOff(o.pods...)
					o.wait(time.Minute)
					ask(o)
					o.Expect(o.wait(time.Minute).Finding).To(And(
						HaveField("Reason", QuorumLost), HaveField("Message", ContainSubstring("out of reach")),
						HaveField("Message", Not(MatchRegexp("recover|restore|empty")))))
					o.Expect(*o.built()).To(And(HaveField("Phase", record.Formed), HaveField("Recover", failedAsOutOfReach())))

					o.powerOnInTurn() // with the request still there
					o.Expect(o.history).To(BeIdenticalTo(history))
					o.Expect(o.seen[string(StartControllers)]).To(BeZero())
				})
			}
		}
	}
}

func TestARebuildIsWithdrawnWhenNodesGoOff(t *testing.T) {
	for _, c := range []struct {
		replicas, off int32
		from          string
	}{{1, 1, v1alpha1.RecoverFromNewest}, {3, 2, v1alpha1.RecoverFromNewest}, {3, 3, v1alpha1.RecoverFromNewest}, {3, 2, "m0"}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			o := newOutage(t, c.replicas, false)
			// They are silent before Kubernetes calls their nodes not ready.
			for _, p := range o.pods[:c.off] {
				p.frozen = true
			}
			o.ask(c.from)
			o.wait(time.Second)
			o.Expect(o.built().Phase).To(Equal(record.Halted))
			o.powerOff(o.pods[:c.off]...)
			o.Expect(o.wait(time.Minute).Reason).To(Equal(QuorumLost))
			o.Expect(o.built().Recover).To(failedAsOutOfReach())
			o.powerOnInTurn()
		})
	}
}

func TestThereIsAWayOnWhenNodesAreGoneForGood(t *testing.T) {
	for _, c := range []struct {
		replicas, off int32
		from          string
		after         time.Duration
		answer        string
	}{
		{3, 2, "m2", time.Second, "it was rebuilt from m2"},
		{3, 2, v1alpha1.RecoverFromNewest, 10 * time.Second, "it was rebuilt from m2"},
		{1, 1, v1alpha1.RecoverEmpty, time.Second, "it started again empty"},
		{3, 3, v1alpha1.RecoverEmpty, time.Second, "it started again empty"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			o := newOutage(t, c.replicas, false)
			o.powerOff(o.pods[:c.off]...)
			o.wait(c.after)
			o.ask(c.from)
			o.wait(2 * time.Minute)
			o.Expect(o.built().Recover.Message).To(HavePrefix(c.answer))
			o.Expect(o.healed()).To(BeTrue())
		})
	}
}

func TestTheSurvivorIsNamedWhileOthersAreOutOfReach(t *testing.T) {
	s := observationOf("Dsr", "Q", "De")
	s.State[1].Revision, s.Target = 1234, "demo -n demo"
	NewWithT(t).Expect(Next(s).Record).To(And(HaveField("Phase", record.Formed), HaveField("Recover.Message",
		"m0 is stranded; m2 is empty; a volume that may hold the newest data is out of reach, so no data has been changed; "+
			"bring its node or the volume back, and the shard serves again by itself; the survivor is m1, at revision 1234; "+
			"only if the others are gone for good, `shardplane recover demo -n demo --shard s --from m1` rebuilds the shard from it, "+
			"and loses any write that only they had")))
}
