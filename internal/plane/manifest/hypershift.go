package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// hyperShiftServiceNetwork is what HyperShift uses when its manifest is silent.
const hyperShiftServiceNetwork = "172.31.0.0/16"

// sharedFields have the same shape and meaning in HyperShift's spec and in ours.
var sharedFields = []string{
	"spec.configuration.apiServer.tlsSecurityProfile",
	"spec.controllerAvailabilityPolicy",
	"spec.etcd",
	"spec.issuerURL",
	"spec.networking.serviceNetwork",
	"spec.nodeSelector",
	"spec.pausedUntil",
	"spec.pullSecret",
	"spec.tolerations",
}

// convertHyperShift turns a HostedCluster or HyperShift's HostedControlPlane into ours, and returns
// a note for each field that it drops. Blocks of the wrong type stay for validation to refuse.
func convertHyperShift(plane object) []string {
	plane["apiVersion"], plane["kind"] = v1alpha1.GroupVersion.String(), v1alpha1.Kind
	delete(plane, "status")
	delete(block(plane, "metadata"), "finalizers") // no controller of ours would remove them

	spec := block(plane, "spec")
	labels, _ := spec["labels"].(object)
	if labels != nil {
		delete(spec, "labels")
	}
	notes := keepShared(spec, "spec")
	for _, key := range []string{"app", "app.kubernetes.io/managed-by"} {
		if labels[key] != nil {
			delete(labels, key)
			notes = append(notes, "ignored HyperShift's spec.labels["+key+"], which is reserved here")
		}
	}
	if len(labels) > 0 {
		labelPods(spec, labels)
		notes = append(notes, "read HyperShift's spec.labels as the labels of each of spec.components")
	}
	// Tools that print HyperShift's Go types write unset fields as empty ones.
	maps.DeleteFunc(spec, func(_ string, value any) bool { return value == "" })
	if secret, ok := spec["pullSecret"].(object); ok && (len(secret) == 0 || secret["name"] == "") {
		delete(spec, "pullSecret")
	}
	setDefault(spec, "etcd", object{"managed": object{}})
	setDefault(block(spec, "etcd"), "keyPrefix", record.HyperShiftKeyPrefix)
	setDefault(block(spec, "networking"), "serviceNetwork", []any{object{"cidr": hyperShiftServiceNetwork}})
	return notes
}

// labelPods gives every pod of the plane the labels.
func labelPods(spec, labels object) {
	components := []string{"kubeAPIServer", "kubeControllerManager", "kubeScheduler"}
	if etcd, _ := spec["etcd"].(object); etcd["unmanaged"] == nil {
		components = append(components, "etcd")
	}
	for _, name := range components {
		block(block(spec, "components"), name)["labels"] = maps.Clone(labels)
	}
}

func keepShared(parent object, path string) []string {
	var notes []string
	for _, key := range slices.Sorted(maps.Keys(parent)) {
		at := path + "." + key
		switch {
		case slices.Contains(sharedFields, at):
		case slices.ContainsFunc(sharedFields, func(f string) bool { return strings.HasPrefix(f, at+".") }):
			notes = append(notes, keepShared(block(parent, key), at)...)
		default:
			delete(parent, key)
			notes = append(notes, "ignored HyperShift's "+printable(at))
		}
	}
	return notes
}

// block returns the object under a key, which it adds if need be. If the key holds something
// else, it returns an object that belongs to nothing.
func block(parent object, key string) object {
	setDefault(parent, key, object{})
	if child, ok := parent[key].(object); ok {
		return child
	}
	return object{}
}

func setDefault(parent object, key string, value any) {
	if parent[key] == nil {
		parent[key] = value
	}
}
