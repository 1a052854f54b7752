package robustness

import (
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAScheduleFollowsItsSeedAndDealsWholeDecks(t *testing.T) {
	g := NewWithT(t)
	draw := func(random *rand.Rand) Fault { return Fault{Victim: fmt.Sprint(random.Int())} }
	recipes := []Recipe{{"common", 9, draw}, {"rare", 1, draw}}
	faults := Schedule(1, 25, recipes)
	g.Expect(faults).To(HaveLen(25))
	g.Expect(faults[:10]).To(ContainElement(HaveField("Kind", "rare")))
	g.Expect(faults[10:20]).To(ContainElement(HaveField("Kind", "rare")))
	g.Expect(Schedule(1, 25, recipes)).To(Equal(faults))
	g.Expect(Schedule(2, 25, recipes)).NotTo(Equal(faults))
}
