package member

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestASingleMemberInMemoryWaitsForTheControllersUnlessItHoldsOnlyEvents(t *testing.T) {
	g := NewWithT(t)
	s := &record.Shard{Phase: record.Formed, Replicas: 1, Storage: record.Storage{Type: v1alpha1.EmptyDir}}
	s.Kinds = []string{"events", "events.events.k8s.io"}
	g.Expect(Decide(s, Own{Seated: true})).To(Equal(Refound))

	s.Kinds = append(s.Kinds, "configmaps")
	g.Expect(Decide(s, Own{Seated: true})).Error().To(BeAssignableToTypeOf(Held{}))
	g.Expect(Decide(s, Own{Seated: true, Unattended: true})).To(Equal(Refound))
}
