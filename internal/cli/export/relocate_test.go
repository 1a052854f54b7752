package export

import (
	"bytes"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/support/component"
)

const (
	ours = "labels: {app.kubernetes.io/managed-by: shardplane}"

	leaving = `{apiVersion: shardplane.io/v1alpha1, kind: HostedControlPlane, status: {version: v1.34.3},
  metadata: {name: demo, namespace: demo, uid: plane-uid, annotations: {example.com/kept: a, shardplane.io/data: a,
    backup.shardplane.io/request: a, restore.shardplane.io/request: a, defrag.shardplane.io/default: a, restart.shardplane.io/etcd: a,
    undo.shardplane.io/default: a, rotate.shardplane.io/confirm: a, recover.shardplane.io/default: a}},
  spec: {quiesced: true, pausedUntil: "true", adoptRetainedData: true, pullSecret: {name: pull},
    restore: {secretName: earlier, aboveRevision: 7}, etcd: {managed: {storage: {restoreSnapshotURL: ["https://example.com/a"]}}},
    backups: {to: "pvc://backups/a", secretName: s3, unencrypted: true}, certificates: {serviceAccountKey: {name: tokens, key: a}}}}`
)

func secret(name, more string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + ", " + more + "}}"
}

func namespaceOf(g Gomega) []string {
	return []string{leaving, recordOf(g, "plane-uid"),
		secret("pull", ""), secret("s3", ""), secret("tokens", ""), secret("key", ""), secret("earlier", ""), secret("unrelated", ""),
		secret("signing-key", ours), secret("shardplane-restore", ours),
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: backups}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-etcd-0}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: shardplane-restore, ` + ours + `}}`,
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: shardplane-restore, ` + ours + `}}`,
		`{apiVersion: batch/v1, kind: Job, metadata: {name: shardplane-backup-1a2b, labels: {shardplane.io/component: shardplane-backup}}}`,
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: etcd, ` + ours + `, ownerReferences: [{uid: plane-uid, controller: true}]}}`,
		`{apiVersion: example.com/v1, kind: Store, metadata: {name: audit, uid: store-uid}}`,
		`{apiVersion: apps/v1, kind: StatefulSet,
    metadata: {name: audit, labels: {shardplane.io/component: audit}, ownerReferences: [{uid: store-uid, controller: true}]}}`,
	}
}

func relocated(g Gomega, url, identity string, secrets bool, documents ...string) (*Export, error) {
	from, err := location.Parse(url)
	g.Expect(err).NotTo(HaveOccurred())
	source := sourceOf(g, documents...)
	source.Restore, source.Secrets = &Restore{From: from, IdentitySecret: identity}, secrets
	return Of(source)
}

func namesOf(export *Export) (names []string) {
	for _, o := range export.Objects {
		names = append(names, o.GetObjectKind().GroupVersionKind().Kind+"/"+o.GetName())
	}
	return names
}

func TestARelocationIsANewPlaneWithOnlyTheUsersObjects(t *testing.T) {
	g := NewWithT(t)
	export, err := relocated(g, "s3://fleet/demo/1", "key", true, namespaceOf(g)...)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(namesOf(export)).To(HaveExactElements("Namespace/demo", claimKind+"/backups",
		"Secret/key", "Secret/pull", "Secret/s3", "Secret/tokens", "Store/audit", "HostedControlPlane/demo"))
	g.Expect(export.Notes).To(HaveExactElements(ContainSubstring("starts from s3://fleet/demo/1"), HaveSuffix(": key, pull, s3, tokens"), HaveSuffix("contents: backups")))

	var text bytes.Buffer
	g.Expect(component.WriteYAML(&text, export.Objects)).To(Succeed())
	g.Expect(text.String()).NotTo(MatchRegexp("quiesced|pausedUntil|adoptRetainedData|restoreSnapshotURL|status|uid"))
	file, err := manifest.Read(&text, "the export")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(file.Plane.Annotations).To(Equal(map[string]string{"example.com/kept": "a"}))
	g.Expect(file.Plane.Spec.Restore).To(Equal(&v1alpha1.Restore{From: "s3://fleet/demo/1", IdentitySecretName: "key"}))
}

func TestARelocationSaysWhatItLacksAndWhatWouldBeLost(t *testing.T) {
	g := NewWithT(t)
	export, err := relocated(g, "/backups/1", "", false, secret("s3", ""), `{apiVersion: shardplane.io/v1alpha1, kind: HostedControlPlane,
  metadata: {name: demo}, spec: {backups: {to: /backups, secretName: s3, recipients: [age1]}}}`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(namesOf(export)).To(HaveExactElements("Namespace/demo", "HostedControlPlane/demo"))
	g.Expect(export.Notes).To(ContainElements(ContainSubstring("not quiesced"), HavePrefix("the backup is in a directory"),
		HavePrefix("spec.backups.to is a directory"), ContainSubstring("no identity is named"), HaveSuffix("create them there: s3")))

	g.Expect(relocated(g, "/backups/1", "", false, `{apiVersion: shardplane.io/v1alpha1, kind: HostedControlPlane,
  metadata: {name: demo}, spec: {etcd: {unmanaged: {}}}}`)).Error().To(MatchError(ContainSubstring("is unmanaged")))
}

func TestAPlainExportRepeatsNoBackupAndNoRestore(t *testing.T) {
	g := NewWithT(t)
	export, err := exportOf(g, namespaceOf(g)...)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(namesOf(export)).To(And(ContainElements("Secret/signing-key", "Secret/tokens", "Secret/s3", "StatefulSet/etcd"),
		Not(ContainElement(MatchRegexp("/shardplane-(backup|restore)")))))
	g.Expect(export.Objects[len(export.Objects)-1].GetAnnotations()).To(And(HaveKey(kubestore.DataAnnotation),
		Not(HaveKey(v1alpha1.BackupRequestAnnotation)), Not(HaveKey(v1alpha1.RestoreRequestAnnotation))))
}
