package plane_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestWhatIsWrongWithBackupsAndRestoresIsNamed(t *testing.T) {
	const plain = "to: 's3://bucket/p', unencrypted: true"
	for spec, want := range map[string]string{
		"backups: {to: 's3:/b', unencrypted: true}":                           "spec.backups.to",
		"backups: {to: 'https://h/p?sig=hidden', unencrypted: true}":          "spec.backups.to",
		"backups: {to: relative, unencrypted: true}":                          "spec.backups.to",
		"backups: {to: /abs, recipients: [AGE-SECRET-KEY-1hidden]}":           "spec.backups.recipients",
		"backups: {to: /abs, recipients: [ssh-rsa hidden]}":                   "spec.backups.recipients",
		"backups: {" + plain + ", schedule: '0 2 * *'}":                       "spec.backups.schedule",
		"backups: {serviceAccountAnnotations: {'a b': c}}":                    "spec.backups.serviceAccountAnnotations",
		"restore: {secretName: s3}":                                           "spec.restore.from",
		"restore: {from: 'http://h/p?sig=hidden'}":                            "spec.restore.from",
		"etcd: {managed: {storage: {restoreSnapshotURL: ['s3://']}}}":         "spec.etcd.managed.storage.restoreSnapshotURL[0]",
		"certificates: {serviceAccountKey: {name: sa, key: ../pki/sa.key}}":   "spec.certificates.serviceAccountKey",
		"{restore: {from: /a}, etcd: {unmanaged: {endpoint: 'https://e:1'}}}": "spec.restore",
	} {
		errs := plane.Check(&testshard.Spec(t, spec).Spec)
		g := NewWithT(t)
		g.Expect(errs).To(ContainElement(HaveField("Field", want)), spec)
		g.Expect(errs.ToAggregate().Error()).NotTo(ContainSubstring("hidden"), spec)
	}
}

func TestANewPlaneWithASourceAwaitsItsRestore(t *testing.T) {
	g, p := NewWithT(t), testshard.Plane(t, "{backups: {secretName: s3}, etcd: {managed: {storage: {restoreSnapshotURL: [https://example.com/snapshot]}}}}")
	g.Expect(plane.Unsupported(p.Spec)).To(BeEmpty())
	g.Expect(p.Record.AwaitingRestore()).To(BeTrue())
	g.Expect(p.Record.Restore.Source).To(Equal(v1alpha1.Restore{From: "https://example.com/snapshot", SecretName: "s3"}))
}
