package operator

import (
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func (n *tenant) store() kubestore.Store {
	return kubestore.Store{Namespace: n.ns, Client: kube, Live: kube}
}

func (n *tenant) record(g Gomega) *kubestore.Record {
	rec, err := n.store().LoadRecord(n.ctx)
	g.Expect(rec, err).NotTo(BeNil())
	return rec
}

func (n *tenant) secrets(g Gomega) map[string]map[string][]byte {
	var list corev1.SecretList
	g.Expect(kube.List(n.ctx, &list, client.InNamespace(n.ns))).To(Succeed())
	data := map[string]map[string][]byte{}
	for _, secret := range list.Items {
		data[secret.Name] = secret.Data
	}
	return data
}

func TestWhatIsLostComesBack(t *testing.T) {
	operator := startOperator(t)

	t.Run("a deleted record", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.founded()
		before := n.record(n)
		n.Expect(kube.Delete(n.ctx, before.Object)).To(Succeed())
		n.Eventually(func(g Gomega) {
			after := n.record(g)
			g.Expect(after.Home).To(BeEquivalentTo(after.Object.UID))
			after.Home = before.Home
			g.Expect(after.Record).To(Equal(before.Record))
		}).Should(Succeed())
	})

	n := newTenant(t, "sharded.yaml")
	n.founded()
	operator.stop()
	rec := n.record(n)
	for i := range rec.Shards {
		rec.Shards[i].Phase = record.Formed
	}
	n.Expect(n.store().SaveRecord(n.ctx, rec)).To(Succeed())
	for _, name := range []string{"data-etcd-0", "data-etcd-leases-0", "data-etcd-leases-1", "data-etcd-leases-2"} {
		n.Expect(kube.Create(n.ctx, &corev1.PersistentVolumeClaim{ObjectMeta: n.meta(name), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("8Gi")}},
		}})).To(Succeed())
	}
	keys := n.secrets(n)
	backup, err := testshard.Backup(n.ctx, kube, n.ns)
	n.Expect(err).NotTo(HaveOccurred())

	for seed, first := range []string{v1alpha1.Kind, "ConfigMap"} {
		t.Run("a namespace, beginning with each "+first, func(t *testing.T) {
			n.Expect(testshard.Erase(n.ctx, kube, n.ns)).To(Succeed())
			startOperator(t)
			rand.New(rand.NewPCG(uint64(seed), 0)).Shuffle(len(backup), func(i, j int) { backup[i], backup[j] = backup[j], backup[i] })
			restore := func(kinds ...string) { n.Expect(backup.Restore(n.ctx, kube, kinds...)).To(Succeed()) }
			if restore(first); first == v1alpha1.Kind {
				n.Eventually(n.condition(v1alpha1.ConditionDegraded)).Should(HavePrefix("True RecordLost: the plane has had data"))
			}
			restore(v1alpha1.Kind, "ConfigMap")
			n.Eventually(n.condition(v1alpha1.ConditionDegraded)).Should(And(
				HavePrefix("True AwaitingRestore"), ContainSubstring("Secret root-ca"), ContainSubstring("PersistentVolumeClaim data-etcd-leases-2")))
			n.Expect(n.secrets(n)).To(BeEmpty())
			restore()

			n.Eventually(func(g Gomega) []record.Shard { return n.record(g).Shards }).Should(HaveExactElements(
				HaveField("Rebuild.Cause", record.Restored), HaveField("Phase", record.Founding), HaveField("Rebuild.Cause", record.Restored)))
			n.Eventually(n.condition(v1alpha1.ConditionDegraded)).Should(HavePrefix("True Rebuilding"))
			n.Expect(n.record(n).ID).To(Equal(rec.ID))
			n.Expect(n.secrets(n)).To(Equal(keys))
		})
	}
}
