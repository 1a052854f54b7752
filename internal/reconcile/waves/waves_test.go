package waves

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestLabels(t *testing.T) {
	for label, want := range map[string]int{"0": 0, "12": 12, "": Last, "canary": Last, "-1": Last, "99999999999": Last} {
		NewWithT(t).Expect(Of(label)).To(Equal(want), label)
	}
}

func TestDecide(t *testing.T) {
	type fleet = map[string]Standing
	type answers = map[string]Answer
	for name, c := range map[string]struct {
		fleet fleet
		want  answers
	}{
		"the lowest wave goes first":        {fleet{"a": {Last, Waiting}, "b": {2, Waiting}, "c": {1, Exempt}}, answers{"a": AwaitWave, "b": Begin}},
		"a refused canary holds up others":  {fleet{"a": {1, Unbuilt}, "b": {2, Waiting}}, answers{"a": AwaitHealth, "b": AwaitWave}},
		"but not those of its own wave":     {fleet{"a": {Last, Unbuilt}, "b": {Last, Waiting}}, answers{"b": Begin}},
		"and is no rollout by itself":       {fleet{"a": {1, Unbuilt}}, answers{}},
		"only so many at once":              {fleet{"a": {1, Rolling}, "b": {1, Waiting}, "c": {1, Waiting}}, answers{"b": Begin, "c": AwaitTurn}},
		"a wave ends with its last turn":    {fleet{"a": {1, Rolling}, "b": {2, Waiting}}, answers{"b": AwaitWave}},
		"one degraded plane halts all":      {fleet{"a": {2, Failing}, "b": {1, Waiting}, "c": {3, Unsettled}}, answers{"b": Halted, "c": Halted}},
		"a sick canary holds up later ones": {fleet{"a": {1, Unsettled}, "b": {1, Waiting}, "c": {2, Waiting}}, answers{"a": AwaitHealth, "b": Begin, "c": AwaitWave}},
	} {
		NewWithT(t).Expect(decide(c.fleet, 2)).To(Equal(c.want), name)
	}
}

// Planes are reconciled in any order, and the operator restarts now and then.
func TestAFleetRollsInOrderAndToItsEnd(t *testing.T) {
	const planes, limit = 12, 3
	for seed := range uint64(200) {
		g, random, truth := NewWithT(t), rand.New(rand.NewPCG(seed, 0)), map[string]Standing{}
		for i := range planes {
			truth[fmt.Sprint(i)] = Standing{random.IntN(3), Waiting}
		}
		var fleet *Fleet
		var due sets.Set[string]
		restart := func() {
			due = sets.KeySet(truth)
			fleet = &Fleet{Limit: limit, Wake: func(namespace string) { due.Insert(namespace) }, Namespaces: func() (sets.Set[string], error) { return sets.KeySet(truth), nil }}
		}
		for restart(); due.Len() > 0; {
			namespace := sets.List(due)[random.IntN(due.Len())]
			due.Delete(namespace)
			switch s := truth[namespace]; {
			case s.State == Rolling:
				truth[namespace] = Standing{s.Wave, Exempt}
			case s.State == Waiting && fleet.Ask(namespace) == Begin:
				truth[namespace] = Standing{s.Wave, Rolling}
				due.Insert(namespace)
				rolling := 0
				for other := range maps.Values(truth) {
					g.Expect(other.Wave < s.Wave && other.State != Exempt).To(BeFalse(), "seed %d: an earlier wave has not ended", seed)
					if other.State == Rolling {
						rolling++
					}
				}
				g.Expect(rolling).To(BeNumerically("<=", limit), "seed %d", seed)
			}
			g.Expect(fleet.Report(namespace, truth[namespace])).To(Succeed())
			if random.IntN(40) == 0 {
				restart()
			}
		}
		g.Expect(truth).To(HaveEach(HaveField("State", Exempt)), "seed %d: nothing woke a plane that waits", seed)
	}
}
