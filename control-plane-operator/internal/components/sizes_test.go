package components

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

const threeSizes = `etcd: {managed: {storage: {persistentVolume: {size: 8Gi}}, shards: [
  {name: events, replicas: 1, resources: [{apiGroup: "", resource: events}], storage: {type: EmptyDir}},
  {name: pods, replicas: 3, resources: [{apiGroup: "", resource: pods}], storage: {size: 2Gi}}]}}`

func formedPlane(t *testing.T) (*v1alpha1.HostedControlPlane, *record.Record) {
	t.Helper()
	hcp := testshard.Spec(t, threeSizes)
	rec := record.New(record.Owner{}, &hcp.Spec, time.Now())
	for i := range rec.Shards {
		rec.Shards[i].Phase = record.Formed
	}
	return hcp, rec
}

// followed returns the pod templates once the record has taken the spec's sizes.
func followed(g Gomega, hcp *v1alpha1.HostedControlPlane, rec *record.Record) map[string]corev1.PodTemplateSpec {
	p, errs := Resolve(hcp, rec)
	g.Expect(errs).To(BeEmpty())
	for _, desired := range p.DesiredShards {
		resize.Follow(rec.Shard(desired.Name), desired)
	}
	return podTemplates(g, hcp, rec)
}

func memoryOf(template corev1.PodTemplateSpec) (volume, request string) {
	volumes := template.Spec.Volumes
	return volumes[len(volumes)-1].EmptyDir.SizeLimit.String(), template.Spec.Containers[0].Resources.Requests.Memory().String()
}

func TestGrowingTheDefaultShardTouchesNoShardWithASizeOfItsOwn(t *testing.T) {
	g := NewWithT(t)
	hcp, rec := formedPlane(t)
	before := followed(g, hcp, rec)
	volume, request := memoryOf(before["etcd-events"])
	g.Expect([]string{volume, request}).To(HaveExactElements("1Gi", "1280Mi"))

	hcp.Spec.Etcd.Managed.Storage.PersistentVolume.Size = new(resource.MustParse("16Gi"))
	after := followed(g, hcp, rec)
	g.Expect(after["etcd"]).NotTo(Equal(before["etcd"]), "its quota has grown")
	g.Expect(after["etcd-events"]).To(Equal(before["etcd-events"]))
	g.Expect(after["etcd-pods"]).To(Equal(before["etcd-pods"]))
	g.Expect(rec.Shard("pods").Storage.Bytes).To(BeEquivalentTo(2 << 30))
}

func TestARunningShardInMemoryKeepsItsSizeUntilItIsGivenOne(t *testing.T) {
	g := NewWithT(t)
	hcp, rec := formedPlane(t)
	events := rec.Shard("events")
	events.Storage, events.QuotaBytes = record.Storage{Type: v1alpha1.EmptyDir, Bytes: 8 << 30}, 3840<<20
	hcp.Spec.Etcd.Managed.Storage.PersistentVolume.Size = new(resource.MustParse("16Gi"))
	volume, request := memoryOf(followed(g, hcp, rec)["etcd-events"])
	g.Expect([]string{volume, request}).To(HaveExactElements("8Gi", "256Mi"))

	moved, movedSpec := rec.Copy(), hcp.Spec.DeepCopy()
	gaining := &movedSpec.Etcd.Managed.Shards[0]
	gaining.Resources = append(gaining.Resources, v1alpha1.ShardResource{APIGroup: "coordination.k8s.io", Resource: "leases"})
	moved.BeginMove(movedSpec, time.Now())
	g.Expect(moved.Generation("events", 2)).To(And(HaveField("Storage", events.Storage), HaveField("QuotaBytes", events.QuotaBytes)))

	hcp.Spec.Etcd.Managed.Shards[0].Storage.Size = new(resource.MustParse("8Gi"))
	volume, request = memoryOf(followed(g, hcp, rec)["etcd-events"])
	g.Expect([]string{volume, request}).To(HaveExactElements("8Gi", "8448Mi"))
}
