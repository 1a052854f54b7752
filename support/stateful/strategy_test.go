package stateful_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/support/stateful"
)

func TestStrategyValidate(t *testing.T) {
	g := NewWithT(t)
	for text, want := range map[string][]string{
		"{}":                              nil,
		"{type: OnDelete}":                nil,
		"{type: RollingUpdate}":           nil,
		"{rollingUpdate: {partition: 0}}": nil,
		"{type: RollingUpdate, rollingUpdate: {partition: 99}}": nil,
		"{type: Recreate}": {"s.type: Unsupported value"},
		"{type: OnDelete, rollingUpdate: {partition: 1}}": {"s.rollingUpdate: Forbidden"},
		"{rollingUpdate: {}}":                             {"s.rollingUpdate.partition: Required value"},
		"{rollingUpdate: {partition: -1, maxSurge: 25%}}": {"s.rollingUpdate.maxSurge: Forbidden", "s.rollingUpdate.partition: Invalid value"},
	} {
		var s, copied stateful.Strategy
		g.Expect(yaml.UnmarshalStrict([]byte(text), &s)).To(Succeed())
		var got []string
		for _, err := range s.Validate(field.NewPath("s")) {
			got = append(got, err.Field+": "+err.Type.String())
		}
		g.Expect(got).To(Equal(want), text)
		s.DeepCopyInto(&copied)
		g.Expect(copied).To(Equal(s))
	}
}

func TestStrategyHolds(t *testing.T) {
	held := func(s stateful.Strategy) []bool { return []bool{s.Holds(0), s.Holds(1), s.Holds(2)} }
	g := NewWithT(t)
	g.Expect(held(stateful.Strategy{})).To(HaveExactElements(false, false, false))
	g.Expect(held(stateful.Partitioned(2))).To(HaveExactElements(true, true, false))
	g.Expect(held(stateful.Strategy{Type: stateful.OnDelete})).To(HaveExactElements(true, true, true))
}
