package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Components holds the pod settings of each part of the plane.
type Components struct {
	// Etcd applies to every managed shard.
	// +optional
	Etcd *PodSettings `json:"etcd,omitempty"`

	// KubeAPIServer applies to kube-apiserver, with the same fields and replicas.
	// +optional
	KubeAPIServer *PodSettings `json:"kubeAPIServer,omitempty"`

	// KubeControllerManager applies to kube-controller-manager, with the same fields.
	// +optional
	KubeControllerManager *PodSettings `json:"kubeControllerManager,omitempty"`

	// KubeScheduler applies to kube-scheduler, with the same fields.
	// +optional
	KubeScheduler *PodSettings `json:"kubeScheduler,omitempty"`

	// KonnectivityServer applies to Konnectivity's server, with the same fields.
	// +optional
	KonnectivityServer *PodSettings `json:"konnectivityServer,omitempty"`

	// Relay applies to the relay of an exposure that routes by name, with the same fields.
	// +optional
	Relay *PodSettings `json:"relay,omitempty"`

	// Backup applies to the pod that takes a backup, with the same fields.
	// +optional
	Backup *PodSettings `json:"backup,omitempty"`

	// Restore applies to the pod that reads a restore's source, with the same fields.
	// +optional
	Restore *PodSettings `json:"restore,omitempty"`

	// Mover applies to the pod that moves kinds between shards, with the same fields.
	// +optional
	Mover *PodSettings `json:"mover,omitempty"`
}

// PodSettings adjust a component's pods. The schema checks only their shape: the operator and
// `shardplane validate` judge the pods that result.
type PodSettings struct {
	// Replicas is the number of apiservers, in place of the availability policy's. The plane's scale subresource sets it.
	// ---
	// Only KubeAPIServer has it: hack/crdgen takes it out of the other components' schemas.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=15
	Replicas *int32 `json:"replicas,omitempty"`

	// Labels are added to the pods.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule=`!('app' in self)`,message=`cannot set app, by which Services, budgets and network policies tell the components apart; use another key`
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations are added to the pods.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Annotations map[string]string `json:"annotations,omitempty"`

	// PriorityClassName replaces Shardplane's own class. The class must exist.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`!format.dns1123Subdomain().validate(self).hasValue()`,message=`is not the name of a PriorityClass; use lower-case letters, digits, dots and dashes`
	PriorityClassName string `json:"priorityClassName,omitempty"`

	// Resources replace the requests and limits of the component's main container.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// Patches change the pod template, in order and after the fields above. Each may have 16 KiB.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Patches []PodPatch `json:"patches,omitempty"`
}

// PodPatch is one change to a pod template.
//
// +kubebuilder:validation:XValidation:rule=`has(self.strategicMerge) != has(self.json)`,message=`needs either strategicMerge or json; give each patch an item of its own`
type PodPatch struct {
	// StrategicMerge is part of a pod template, with metadata and spec, merged as `kubectl patch` does.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	StrategicMerge *runtime.RawExtension `json:"strategicMerge,omitempty"`

	// JSON is a JSON patch (RFC 6902) of the pod template.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	JSON []JSONPatchOperation `json:"json,omitempty"`
}

// JSONPatchOperation is one step of a JSON patch.
type JSONPatchOperation struct {
	// Op is what to do at Path.
	// +kubebuilder:validation:Enum=add;replace;remove
	Op string `json:"op"`

	// Path is a JSON pointer, such as /spec/volumes/-.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule=`self.startsWith('/spec/') || self.startsWith('/metadata/')`,message=`must start with /spec/ or /metadata/, because the patch applies to the pod template`
	Path string `json:"path"`

	// Value is what add and replace put there.
	// +optional
	Value *apiextensionsv1.JSON `json:"value,omitempty"`
}
