package traffic

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a kind that no controller acts on. The value of an object is an annotation.
type Kind struct {
	resource schema.GroupVersionResource
	kind     string
	// required has the fields without which an object is refused.
	required map[string]any
}

// The kinds. Events alone bypass the apiserver's watch cache, and expire.
var (
	ConfigMaps = Kind{resource: corev1.SchemeGroupVersion.WithResource("configmaps"), kind: "ConfigMap"}
	Leases     = Kind{resource: schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}, kind: "Lease"}
	Events     = Kind{resource: corev1.SchemeGroupVersion.WithResource("events"), kind: "Event", required: map[string]any{
		"involvedObject": map[string]any{"kind": "Pod", "namespace": namespace, "name": "robustness"},
	}}
	PodTemplates = Kind{resource: corev1.SchemeGroupVersion.WithResource("podtemplates"), kind: "PodTemplate", required: map[string]any{
		"template": map[string]any{"spec": map[string]any{"containers": []any{map[string]any{"name": "none", "image": "none"}}}},
	}}
	// Services each take an address.
	Services = Kind{resource: corev1.SchemeGroupVersion.WithResource("services"), kind: "Service", required: map[string]any{
		"spec": map[string]any{"ports": []any{map[string]any{"port": int64(80)}}},
	}}
	// Widgets are custom, and are defined by Start.
	Widgets = Kind{resource: schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}, kind: "Widget"}
)

func (k Kind) String() string { return k.resource.Resource }

// Resource is where the API serves the kind.
func (k Kind) Resource() schema.GroupVersionResource { return k.resource }

func (k Kind) blank() *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(k.required)}
	u.SetGroupVersionKind(k.resource.GroupVersion().WithKind(k.kind))
	return u
}
