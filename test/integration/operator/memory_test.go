package operator

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestOnlyANewPlaneMustAcknowledgeSecretsInMemory(t *testing.T) {
	operator := startOperator(t)
	n := newTenant(t, "sharded.yaml")
	valid := n.condition(v1alpha1.ConditionValidConfiguration)
	acknowledge := func(allow bool) {
		n.edit(func(hcp *v1alpha1.HostedControlPlane) { hcp.Spec.Etcd.Managed.Shards[0].Storage.AllowDataLoss = allow })
	}
	events := &n.hcp.Spec.Etcd.Managed.Shards[0]
	events.Resources = append(events.Resources, v1alpha1.ShardResource{Resource: "secrets"})
	n.create()
	n.Eventually(valid).Should(MatchRegexp(`^False InvalidSpec: .*shards\[0\].storage.allowDataLoss: .*secrets would be lost`))
	n.Expect(n.objects(n)).To(BeEmpty())
	acknowledge(true)
	n.Eventually(n.objects).Should(HaveKey("StatefulSet/etcd-events"))
	id := n.record(n).ID

	t.Log("a plane that has them there runs on without it, and takes edits")
	acknowledge(false)
	n.edit(func(hcp *v1alpha1.HostedControlPlane) { hcp.Spec.Etcd.Managed.Shards[1].Replicas = 1 })
	n.Eventually(valid).Should(HavePrefix("True"))

	t.Log("it comes back from a backup tool")
	operator.stop()
	saved, err := testshard.Backup(n.ctx, kube, n.ns)
	n.Expect(err).NotTo(HaveOccurred())
	n.Expect(testshard.Erase(n.ctx, kube, n.ns)).To(Succeed())
	n.Expect(saved.Restore(n.ctx, kube)).To(Succeed())
	startOperator(t)
	expectOwner := func() {
		hcp := &v1alpha1.HostedControlPlane{ObjectMeta: n.meta(n.hcp.Name)}
		n.Expect(n.get(hcp)).To(Succeed())
		n.Eventually(n.record).Should(And(HaveField("Record.ID", id), HaveField("Record.Owner.UID", string(hcp.UID))))
		n.Eventually(valid).Should(HavePrefix("True"))
	}
	expectOwner()

	t.Log("its retained data is adopted")
	n.delete()
	n.hcp.Spec.AdoptRetainedData = true
	n.create()
	expectOwner()
}
