package component

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	configMapKind   = schema.GroupKind{Kind: "ConfigMap"}
	secretKind      = schema.GroupKind{Kind: "Secret"}
	claimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind      = schema.GroupKind{Kind: "PersistentVolume"}
	namespaceKind   = schema.GroupKind{Kind: "Namespace"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	crdKind         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// clusterScopedKinds stands in for discovery, which a pure build cannot ask. It is keyed by group.
var clusterScopedKinds = map[string][]string{
	"": {"Namespace", "Node", "PersistentVolume"},
	"admissionregistration.k8s.io": {
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	},
	"apiextensions.k8s.io":         {"CustomResourceDefinition"},
	"apiregistration.k8s.io":       {"APIService"},
	"certificates.k8s.io":          {"CertificateSigningRequest", "ClusterTrustBundle"},
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"networking.k8s.io":            {"IPAddress", "IngressClass", "ServiceCIDR"},
	"node.k8s.io":                  {"RuntimeClass"},
	"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding"},
	"resource.k8s.io":              {"DeviceClass", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storage.k8s.io":               {"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
}

func isClusterScoped(kind schema.GroupKind) bool {
	return slices.Contains(clusterScopedKinds[kind.Group], kind.Kind)
}

func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
}

// objectID identifies an object whatever its API version.
type objectID struct {
	kind            schema.GroupKind
	namespace, name string
}

func (id objectID) String() string { return id.kind.Kind + "/" + id.name }

// gvkOf and idOf need an object whose TypeMeta is set, as that of every planned object is.
func gvkOf(obj client.Object) schema.GroupVersionKind { return obj.GetObjectKind().GroupVersionKind() }

func idOf(obj client.Object) objectID {
	return objectID{kind: gvkOf(obj).GroupKind(), namespace: obj.GetNamespace(), name: obj.GetName()}
}

func newObject(scheme *runtime.Scheme, gvk schema.GroupVersionKind) (client.Object, error) {
	empty, _ := scheme.New(gvk)
	obj, ok := empty.(client.Object)
	if !ok {
		return nil, fmt.Errorf("the scheme has no object of kind %s in %s", gvk.Kind, gvk.GroupVersion())
	}
	return obj, nil
}

// podTemplate returns nil unless obj is a workload.
func podTemplate(obj client.Object) *corev1.PodTemplateSpec {
	switch w := obj.(type) {
	case *appsv1.Deployment:
		return &w.Spec.Template
	case *appsv1.StatefulSet:
		return &w.Spec.Template
	case *appsv1.DaemonSet:
		return &w.Spec.Template
	case *batchv1.Job:
		return &w.Spec.Template
	case *batchv1.CronJob:
		return &w.Spec.JobTemplate.Spec.Template
	}
	return nil
}

// phase orders objects across components, so that no pod starts before what it mounts is current.
type phase int

const (
	foundations phase = iota
	supporting
	workloads
)

func phaseOf(obj client.Object) phase {
	switch kind := idOf(obj).kind; {
	case kind == namespaceKind, kind == crdKind:
		return foundations
	case podTemplate(obj) != nil:
		return workloads
	}
	return supporting
}
