package local_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

func TestAHibernatedPlaneWakesWithItsData(t *testing.T) {
	t.Parallel()
	p := planeOf(t, shardOf("scratch", inMemory, "events", "limitranges"))
	p.up()
	p.wantShards(shardOf("scratch", "storage: {type: EmptyDir}", "events", "limitranges"))
	p.up()
	p.add("kept")
	before := p.condition()

	t.Log("it is refused while objects that nobody makes again are in memory")
	p.say("hibernated: true")
	p.Expect(p.upFails()).To(ContainSubstring("storage.allowDataLoss: is required; hibernation would lose limitranges,"))
	for _, unmoved := range []string{shardOf("scratch", "", "events", "limitranges"), shardOf("scratch", "storage: {type: EmptyDir}", "events")} {
		p.wantShards(unmoved)
		p.Expect(p.upFails()).To(ContainSubstring("would lose limitranges,"), "the same edit cannot take them out")
	}
	p.Expect(p.condition()).To(Equal(before))

	p.wantShards(shardOf("scratch", inMemory, "events", "limitranges"))
	for range 2 {
		p.Expect(p.run(upArgs...)).To(ContainSubstring("is hibernated"))
		p.Expect(p.running()).To(BeEmpty())
	}
	p.expectGone(before.Pids)
	p.Expect(p.status().Conditions).To(ContainElements(
		And(HaveField("Type", v1alpha1.ConditionAvailable), HaveField("Status", metav1.ConditionFalse), HaveField("Reason", v1alpha1.ReasonHibernated)),
		And(HaveField("Type", v1alpha1.ConditionDegraded), HaveField("Status", metav1.ConditionFalse)),
	))

	p.edit("  hibernated: true\n", "")
	p.up()
	delete(before.Objects, "events/kept")
	p.Expect(p.objects()).To(Equal(before.Objects))
	p.expectSecretsRead()
}
