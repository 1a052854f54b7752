package local

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

// podOnlyNote names the fields of a spec that mean nothing to processes, or is empty. former is
// the spec that it replaces, if any.
func podOnlyNote(hcp, former *v1alpha1.HostedControlPlane) string {
	spec := &hcp.Spec
	var fields []string
	add := func(set bool, field string) {
		if set {
			fields = append(fields, field)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(hcp.Annotations)) {
		add(strings.Contains(key, ".shardplane.io/"), "the annotation "+key)
	}
	add(spec.ControllerAvailabilityPolicy == v1alpha1.HighlyAvailable, "controllerAvailabilityPolicy (beyond etcd: one apiserver and one of each controller run)")
	add(len(spec.NodeSelector) > 0, "nodeSelector")
	add(len(spec.Tolerations) > 0, "tolerations")
	add(spec.Images != v1alpha1.Images{KubeProxy: spec.Images.KubeProxy, CoreDNS: spec.Images.CoreDNS}, "images")
	add(spec.Components != v1alpha1.Components{}, "components")
	add(len(spec.Backups.ServiceAccountAnnotations) > 0, "backups.serviceAccountAnnotations")
	add(spec.Egress.Internet != nil || len(spec.Egress.Allow) > 0, "egress")
	add(spec.PullSecret != nil, "pullSecret")
	add(spec.PausedUntil != "", "pausedUntil")
	add(spec.DeletionPolicy == v1alpha1.DeleteData, "deletionPolicy")
	add(spec.AdoptRetainedData, "adoptRetainedData")
	add(ptr.Deref(spec.AddOns.Konnectivity.Enabled, false), "addOns.konnectivity")
	if e := spec.Exposure; e != nil {
		rest := *e
		rest.Host, rest.Port, rest.ExtraNames = "", 0, nil
		add(!equality.Semantic.DeepEqual(rest, v1alpha1.Exposure{Type: v1alpha1.ExposeClusterIP}), "exposure (beyond host, port and extraNames)")
	}
	if m := spec.Etcd.Managed; m != nil {
		add(m.Scheduling != nil, "etcd.managed.scheduling")
		add(m.Pods != nil, "etcd.managed.pods")
		add(m.Storage.PersistentVolume != nil && m.Storage.PersistentVolume.StorageClassName != nil, "etcd.managed.storage.persistentVolume.storageClassName")
		add(former != nil && !volumeSize(spec).Equal(volumeSize(&former.Spec)), "etcd.managed.storage.persistentVolume.size (beyond the quotas that follow from it)")
		for i, s := range m.Shards {
			path := fmt.Sprintf("etcd.managed.shards[%d]", i)
			add(s.Scheduling != nil, path+".scheduling")
			add(s.Pods != nil, path+".pods")
			add(s.Storage != nil && s.Storage.PersistentVolume != nil, path+".storage.persistentVolume")
		}
	}
	if len(fields) == 0 {
		return ""
	}
	return "these fields apply only to a plane in a cluster: " + strings.Join(fields, ", ")
}

func volumeSize(spec *v1alpha1.HostedControlPlaneSpec) resource.Quantity {
	return shard.FromSpec(spec)[0].Storage.Size
}
