package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// ShardplaneControlPlaneTemplate is the control plane of a ClusterClass.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:resource:categories=cluster-api
type ShardplaneControlPlaneTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the template.
	Spec ShardplaneControlPlaneTemplateSpec `json:"spec"`
}

// ShardplaneControlPlaneTemplateList is a list of ShardplaneControlPlaneTemplates.
//
// +kubebuilder:object:root=true
type ShardplaneControlPlaneTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ShardplaneControlPlaneTemplate `json:"items"`
}

// ShardplaneControlPlaneTemplateSpec holds the template.
type ShardplaneControlPlaneTemplateSpec struct {
	// Template is what each ShardplaneControlPlane is made from.
	Template TemplateResource `json:"template"`
}

// TemplateResource is what each ShardplaneControlPlane is made from.
type TemplateResource struct {
	// ObjectMeta has its labels and annotations.
	// +optional
	ObjectMeta clusterv1.ObjectMeta `json:"metadata,omitzero"`

	// Spec is its spec. The version and the replicas come from each Cluster's topology.
	Spec PlaneSettings `json:"spec"`
}
