package manifest

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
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

// counterparts say what to set in place of a field of HyperShift's that only a person can carry over.
var counterparts = map[string]string{
	"spec.auditWebhook":                  "set spec.configuration.apiServer.audit.webhook",
	"spec.configuration.apiServer.audit": "write its profile as spec.configuration.apiServer.audit.policy",
	"spec.imageContentSources":           "set spec.images.mirror",
	"spec.kubeAPIServerDNSName":          "add it to spec.exposure.extraNames",
	"spec.networking.apiServer":          "set spec.exposure.port and spec.exposure.sourceRanges",
	"spec.networking.clusterNetwork":     "set it again if Kubernetes is to give each node a range of pod addresses",
	"spec.release":                       "set spec.version to the release's version of Kubernetes",
	"spec.serviceAccountSigningKey":      "to keep tokens valid, set spec.certificates.serviceAccountKey to its Secret and the key \"key\"",
	"spec.services":                      "set spec.exposure to reach the API from outside",
	"spec.secretEncryption": "a plane encrypts Secrets with a key of its own, or as spec.encryption says; to read a snapshot's, " +
		"copy HyperShift's Secret kas-secret-encryption-config, and name it and its key config.yaml in spec.encryption.formerConfiguration",
}

// Conversion is what became of a HyperShift manifest.
type Conversion struct {
	// YAML is the plane as a manifest of ours, with no default of the CRD's.
	YAML []byte
	// Unfinished is set if a note asks for a field that only such a manifest can have.
	Unfinished bool

	notes []string
}

// convertHyperShift turns a HostedCluster or HyperShift's HostedControlPlane into ours, and notes
// each field that it drops. Blocks of the wrong type stay for validation to refuse.
func convertHyperShift(plane object) (*Conversion, error) {
	c := &Conversion{}
	plane["apiVersion"], plane["kind"] = v1alpha1.GroupVersion.String(), v1alpha1.Kind
	delete(plane, "status")
	c.cleanMetadata(block(plane, "metadata"))

	spec := block(plane, "spec")
	labels, _ := spec["labels"].(object)
	if labels != nil {
		delete(spec, "labels")
	}
	c.keepShared(spec, "spec")
	for _, key := range []string{"app", "app.kubernetes.io/managed-by"} {
		if labels[key] != nil {
			delete(labels, key)
			c.notes = append(c.notes, "ignored HyperShift's spec.labels["+key+"], which is reserved here")
		}
	}
	if len(labels) > 0 {
		labelPods(spec, labels)
		c.notes = append(c.notes, "read HyperShift's spec.labels as the labels of each of spec.components")
	}
	// Tools that print HyperShift's Go types write unset fields as empty ones.
	maps.DeleteFunc(spec, func(_ string, value any) bool { return value == "" })
	if secret, ok := spec["pullSecret"].(object); ok && (len(secret) == 0 || secret["name"] == "") {
		delete(spec, "pullSecret")
	}
	setDefault(spec, "etcd", object{"managed": object{}})
	setDefault(block(spec, "etcd"), "keyPrefix", record.HyperShiftKeyPrefix)
	setDefault(block(spec, "networking"), "serviceNetwork", []any{object{"cidr": hyperShiftServiceNetwork}})
	var text bytes.Buffer
	err := component.WriteYAML(&text, []client.Object{&unstructured.Unstructured{Object: plane}})
	c.YAML = text.Bytes()
	return c, err
}

// cleanMetadata drops what belongs to the object in HyperShift's cluster.
func (c *Conversion) cleanMetadata(metadata object) {
	for _, key := range serverMetadata {
		delete(metadata, key)
	}
	delete(metadata, "finalizers") // no controller of ours would remove them
	annotations, _ := metadata["annotations"].(object)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if strings.Contains(key, "hypershift.openshift.io/") {
			delete(annotations, key)
			c.notes = append(c.notes, "ignored HyperShift's annotation "+printable(key))
		}
	}
	dropIfEmpty(metadata, "annotations")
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

func (c *Conversion) keepShared(parent object, path string) {
	for _, key := range slices.Sorted(maps.Keys(parent)) {
		at := path + "." + key
		switch {
		case slices.Contains(sharedFields, at):
		case slices.ContainsFunc(sharedFields, func(f string) bool { return strings.HasPrefix(f, at+".") }):
			c.keepShared(block(parent, key), at)
			dropIfEmpty(parent, key)
		default:
			delete(parent, key)
			c.noteDropped(at)
		}
	}
}

func (c *Conversion) noteDropped(path string) {
	note := "ignored HyperShift's " + printable(path)
	switch instead := counterparts[path]; {
	case instead != "":
		note, c.Unfinished = note+"; "+instead, true
	case isOurs(path):
		note, c.Unfinished = "ignored "+path+", which only Shardplane's own kind has; set it again in that", true
	}
	c.notes = append(c.notes, note)
}

func isOurs(path string) bool {
	fields := planeSchema().Properties
	for name := range strings.SplitSeq(path, ".") {
		field, found := fields[name]
		if !found {
			return false
		}
		fields = field.Properties
	}
	return true
}

func dropIfEmpty(parent object, key string) {
	if child, is := parent[key].(object); is && len(child) == 0 {
		delete(parent, key)
	}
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
