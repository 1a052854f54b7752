package operator

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

func (n *tenant) delete() {
	hcp := &v1alpha1.HostedControlPlane{ObjectMeta: n.meta(n.hcp.Name)}
	n.Expect(kube.Delete(n.ctx, hcp)).To(Succeed())
	n.Eventually(n.get).WithArguments(hcp).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

func TestRefusals(t *testing.T) {
	startOperator(t)
	valid := v1alpha1.ConditionValidConfiguration

	t.Run("a restore never starts empty", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.hcp.Spec.Etcd.Managed.Storage.RestoreSnapshotURL = []string{"https://backups.invalid/snapshot?signature=secret"}
		n.create()
		n.Eventually(n.condition(v1alpha1.ConditionEtcdSnapshotRestored)).Should(And(
			HavePrefix("False Restoring: restoring from https://backups.invalid/snapshot"), Not(ContainSubstring("secret"))))
		n.Expect(n.objects(n)).To(And(HaveKey("Deployment/shardplane-restore"), Not(HaveKey(HavePrefix("StatefulSet/"))), Not(HaveKey("Secret/root-ca"))))
	})

	t.Run("a bad schedule makes nothing", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.hcp.Spec.Backups = v1alpha1.Backups{Schedule: "nightly", BackupSettings: v1alpha1.BackupSettings{To: "pvc://backups", Unencrypted: true}}
		n.create()
		n.Eventually(n.condition(valid)).Should(HavePrefix("False InvalidSpec: spec.backups.schedule"))
		n.Expect(n.objects(n)).To(BeEmpty())
		n.Eventually(func(g Gomega) []corev1.Event {
			var events corev1.EventList
			g.Expect(kube.List(n.ctx, &events, client.InNamespace(n.ns))).To(Succeed())
			return events.Items
		}).Should(ConsistOf(And(HaveField("Type", "Warning"), HaveField("Message", ContainSubstring("spec.backups.schedule")))))
	})

	t.Run("backup is reported and the plane runs", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.hcp.Spec.Etcd.Managed.Backup = &v1alpha1.EtcdBackup{Platform: "AWS", AWS: &v1alpha1.AWSBackupKey{KMSKeyARN: "arn:aws:kms:eu-west-1:123456789012:key/a"}}
		n.founded()
		n.Expect(n.condition(valid)(n)).To(HavePrefix("False UnsupportedField: spec.etcd.managed.backup"))
	})

	t.Run("a bad edit changes nothing", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.founded()
		before := n.objects(n)
		n.edit(func(hcp *v1alpha1.HostedControlPlane) { hcp.Spec.Etcd.Managed.Quota = new(resource.MustParse("8Gi")) })
		n.Eventually(n.condition(valid)).Should(MatchRegexp("^False InvalidSpec: spec.etcd.managed.quota.*at most 3840Mi"))
		n.Expect(n.objects(n)).To(Equal(before))
	})

	t.Run("a second plane changes nothing, even when it is deleted", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.founded()
		before := n.objects(n)
		n.hcp.Name, n.hcp.Spec.AdoptRetainedData, n.hcp.Spec.DeletionPolicy = "another", true, v1alpha1.DeleteData
		n.create()
		n.Eventually(n.condition(valid)).Should(MatchRegexp("^False NamespaceTaken: .*HostedControlPlane demo"))
		n.delete()
		n.Expect(n.objects(n)).To(Equal(before))
	})

	t.Run("retained data takes only a spec that fits", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.founded()
		n.delete()
		kept := n.objects(n)
		n.Expect(kept).To(And(HaveKey("Secret/root-ca"), HaveKey("ConfigMap/shardplane-record"), Not(HaveKey(HavePrefix("StatefulSet/")))))
		shards := n.hcp.Spec.Etcd.Managed.Shards
		n.hcp.Spec.AdoptRetainedData, n.hcp.Spec.DeletionPolicy, n.hcp.Spec.Etcd.Managed.Shards = true, v1alpha1.DeleteData, shards[:1]
		n.create()
		n.Eventually(n.condition(valid)).Should(ContainSubstring("the data has the shards events (events), leases (leases.coordination.k8s.io), default"))
		n.delete()
		n.Expect(n.objects(n)).To(Equal(kept))

		n.hcp.Name, n.hcp.Spec.Etcd.Managed.Shards = "heir", shards
		n.founded()
		n.Expect(n.objects(n)).To(HaveKeyWithValue("Secret/root-ca", kept["Secret/root-ca"]))
		n.delete()
		n.Expect(n.objects(n)).To(BeEmpty())
	})

	t.Run("the signing key is not made again", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.founded()
		lost := &corev1.Secret{ObjectMeta: n.meta("service-account-key")}
		n.Expect(n.get(lost)).To(Succeed())
		others := n.objects(n)
		delete(others, "Secret/"+lost.Name)
		n.Expect(kube.Delete(n.ctx, lost)).To(Succeed())
		n.Eventually(n.condition(v1alpha1.ConditionDegraded)).Should(And(HavePrefix("True KeyMaterialLost"), ContainSubstring(lost.Name)))
		n.Expect(n.objects(n)).To(Equal(others))

		lost.SetResourceVersion("")
		n.Expect(kube.Create(n.ctx, lost)).To(Succeed())
		n.Eventually(n.condition(v1alpha1.ConditionDegraded)).Should(HavePrefix("False"))
	})

	t.Run("somebody else's Secret is not overwritten", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		theirs := &corev1.Secret{ObjectMeta: n.meta("admin-kubeconfig"), Data: map[string][]byte{"kubeconfig": []byte("theirs")}}
		n.Expect(kube.Create(n.ctx, theirs)).To(Succeed())
		n.create()
		n.Eventually(n.condition(v1alpha1.ConditionDegraded)).Should(ContainSubstring("admin-kubeconfig: it exists without the label"))
		n.Expect(n.objects(n)).To(HaveKeyWithValue("Secret/admin-kubeconfig", theirs.ResourceVersion))
	})

	t.Run("somebody else's volume is not used", func(t *testing.T) {
		n := newTenant(t, "sharded.yaml")
		n.Expect(kube.Create(n.ctx, &corev1.PersistentVolumeClaim{ObjectMeta: n.meta("data-etcd-leases-2"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}})).To(Succeed())
		n.create()
		n.Eventually(n.condition(v1alpha1.ConditionDegraded)).Should(HavePrefix("True RecordLost: PersistentVolumeClaim data-etcd-leases-2"))
		n.Expect(n.objects(n)).To(HaveLen(1))
	})
}

func TestGateRefusesOnlyNewShards(t *testing.T) {
	on := startOperator(t)
	old := newTenant(t, "sharded.yaml")
	old.founded()
	on.stop()

	startOperator(t, "--feature-gates=EtcdSharding=false")
	sharded, plain := newTenant(t, "sharded.yaml"), newTenant(t, "minimal.yaml")
	sharded.create()
	plain.create()
	sharded.Eventually(sharded.condition(v1alpha1.ConditionValidConfiguration)).Should(MatchRegexp("^False .*EtcdSharding"))
	sharded.Expect(sharded.objects(sharded)).To(BeEmpty())
	plain.Eventually(plain.objects).Should(HaveKey("StatefulSet/etcd"))

	before := old.made(old)
	old.edit(func(hcp *v1alpha1.HostedControlPlane) { hcp.Spec.DeletionPolicy = v1alpha1.DeleteData })
	old.Eventually(old.condition(v1alpha1.ConditionValidConfiguration)).Should(HavePrefix("True"))
	old.Expect(old.made(old)).To(Equal(before))
}
