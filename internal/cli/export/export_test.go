package export

import (
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const plane = `{apiVersion: shardplane.io/v1alpha1, kind: HostedControlPlane, spec: {pullSecret: {name: pull}},
  metadata: {name: demo, uid: plane-uid, annotations: {defrag.shardplane.io/default: a, restart.shardplane.io/etcd: a}}}`

func recordOf(g Gomega, uid string) string {
	text, err := record.New(record.Owner{Name: "demo", UID: uid}, &v1alpha1.HostedControlPlaneSpec{}, time.Time{}).Encode()
	g.Expect(err).NotTo(HaveOccurred())
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: shardplane-record, labels: {app.kubernetes.io/managed-by: shardplane}}, data: {` +
		record.ConfigMapKey + ": " + strconv.Quote(string(text)) + "}}"
}

func exportOf(g Gomega, documents ...string) (*Export, error) { return Of(sourceOf(g, documents...)) }

func sourceOf(g Gomega, documents ...string) Source {
	var objects []*object
	for _, document := range append(documents, "{apiVersion: v1, kind: Namespace, metadata: {name: demo}}") {
		objects = append(objects, &object{})
		g.Expect(yaml.Unmarshal([]byte(document), objects[len(objects)-1])).To(Succeed())
	}
	return Source{Plane: "demo", Namespace: objects[len(documents)], Objects: objects[:len(documents)], Secrets: true}
}

func TestAPlaneIsNotExportedWithoutItsOwnRecord(t *testing.T) {
	g := NewWithT(t)
	g.Expect(exportOf(g, plane)).Error().To(MatchError(ContainSubstring("a copy would start empty")))
	g.Expect(exportOf(g, plane, recordOf(g, "another"))).Error().To(MatchError(ContainSubstring("is not that of plane demo")))
}

func TestAnAddOnComesWithItsResourceAndInOrder(t *testing.T) {
	g := NewWithT(t)
	claim := func(metadata string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {" + metadata + "}}"
	}
	export, err := exportOf(g, plane,
		`{apiVersion: example.com/v1, kind: Store, metadata: {name: audit, uid: store-uid}}`,
		`{apiVersion: example.com/v1, kind: Store, metadata: {name: unrelated, uid: other-uid}}`,
		`{apiVersion: apps/v1, kind: StatefulSet, spec: {volumeClaimTemplates: [{metadata: {name: log}}]},
    metadata: {name: audit, labels: {shardplane.io/component: audit}, ownerReferences: [{kind: Store, uid: store-uid, controller: true}]}}`,
		`{apiVersion: cilium.io/v2, kind: CiliumEndpoint, metadata: {name: etcd-0, labels: {shardplane.io/plane: demo}, ownerReferences: [{kind: Pod}]}}`,
		claim("name: log-audit-0"), claim("name: log-audit-12"), claim("name: data-etcd-2"),
		claim("name: log-audit"), claim("name: log-audit-01"), claim("name: shared-audit, labels: {shardplane.io/storage-id: audit}"),
		claim("name: going, deletionTimestamp: '2030-01-01T00:00:00Z'"),
		recordOf(g, "plane-uid"))
	g.Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, o := range export.Objects {
		names = append(names, strings.TrimPrefix(o.GetObjectKind().GroupVersionKind().Kind+"/"+o.GetName(), claimKind+"/"))
	}
	g.Expect(names).To(HaveExactElements("Namespace/demo", "ConfigMap/shardplane-record", "log-audit", "log-audit-01", "shared-audit",
		"StatefulSet/audit", "Store/audit", "HostedControlPlane/demo"))
	g.Expect(export.Objects[len(names)-1].GetAnnotations()).To(Equal(map[string]string{"restart.shardplane.io/etcd": "a"}))
	g.Expect(export.Notes).To(ContainElements(HaveSuffix(": data-etcd-2, log-audit-0, log-audit-12"), HaveSuffix("do not exist: Secret/pull")))
}
