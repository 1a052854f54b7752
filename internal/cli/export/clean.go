package export

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// localAnnotations start the keys that speak of one cluster's volumes, nodes or history.
var localAnnotations = []string{
	"pv.kubernetes.io/",
	"volume.kubernetes.io/",
	"volume.beta.kubernetes.io/storage-provisioner",
	"deployment.kubernetes.io/",
	"control-plane.alpha.kubernetes.io/leader",
	corev1.LastAppliedConfigAnnotation,
	"shardplane.io/applied-hash",
	v1alpha1.DefragRequestPrefix, // only status says that it was answered
	v1alpha1.BackupRequestAnnotation,
	v1alpha1.RestoreRequestAnnotation,
}

// clean returns a copy of any object without what ties it to its cluster.
func clean(source *object) *object {
	o := source.DeepCopy()
	delete(o.Object, "status")
	metadata := child(o.Object, "metadata")
	maps.DeleteFunc(metadata, func(key string, _ any) bool {
		return !slices.Contains([]string{"name", "namespace", "labels", "annotations"}, key)
	})
	annotations := child(metadata, "annotations")
	maps.DeleteFunc(annotations, func(key string, _ any) bool {
		return hasAnyPrefix(key, localAnnotations)
	})
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}

	spec := child(o.Object, "spec")
	switch o.GroupVersionKind().GroupKind().String() {
	case "Namespace", "Lease.coordination.k8s.io":
		delete(o.Object, "spec")
	case "ServiceAccount":
		delete(o.Object, "secrets")
	case claimKind:
		delete(spec, "volumeName")
	case "Service":
		cleanService(spec)
	case "Job.batch":
		cleanJob(metadata, spec)
	case "StatefulSet.apps":
		for _, template := range children(spec, "volumeClaimTemplates") {
			delete(template, "status")
			delete(child(template, "metadata"), "creationTimestamp")
		}
	}
	delete(child(spec, "template", "metadata"), "creationTimestamp")
	return o
}

func cleanNamespace(source *object) *object {
	namespace := clean(source)
	namespace.SetAnnotations(nil) // they hold what a cluster has allotted to it, such as user IDs
	return namespace
}

func cleanService(spec map[string]any) {
	if spec["clusterIP"] != corev1.ClusterIPNone {
		delete(spec, "clusterIP")
	}
	drop(spec, "clusterIPs", "ipFamilies", "healthCheckNodePort")
	for _, port := range children(spec, "ports") {
		delete(port, "nodePort")
	}
}

// cleanJob removes the selector that the API server made from the Job's UID.
func cleanJob(metadata, spec map[string]any) {
	if spec["manualSelector"] == true {
		return
	}
	delete(spec, "selector")
	for _, labels := range []map[string]any{child(metadata, "labels"), child(spec, "template", "metadata", "labels")} {
		drop(labels, "controller-uid", "batch.kubernetes.io/controller-uid")
	}
}

func drop(fields map[string]any, names ...string) {
	for _, name := range names {
		delete(fields, name)
	}
}

// child returns the object at a path, not a copy of it, or nil.
func child(parent map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(parent, path...)
	fields, _ := value.(map[string]any)
	return fields
}

// children returns the objects in the list at a path.
func children(parent map[string]any, path ...string) (items []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(parent, path...)
	list, _ := value.([]any)
	for _, item := range list {
		if fields, ok := item.(map[string]any); ok {
			items = append(items, fields)
		}
	}
	return items
}
