package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	shardplane "github.com/shardplane/shardplane/api/v1alpha1"
)

// ShardplaneControlPlane is the control plane of a Cluster. It runs as a HostedControlPlane in a namespace of its own.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:resource:shortName=spcp,categories=cluster-api
// +kubebuilder:printcolumn:name=Cluster,type=string,JSONPath=`.metadata.labels['cluster\.x-k8s\.io/cluster-name']`
// +kubebuilder:printcolumn:name=Available,type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name=Ready,type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.status.versions[0].version`
// +kubebuilder:printcolumn:name=Plane Namespace,type=string,JSONPath=`.status.plane.namespace`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Available")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ShardplaneControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the control plane that is wanted.
	Spec ShardplaneControlPlaneSpec `json:"spec"`

	// Status is what the provider last saw.
	// +optional
	Status ShardplaneControlPlaneStatus `json:"status,omitzero"`
}

// ShardplaneControlPlaneList is a list of ShardplaneControlPlanes.
//
// +kubebuilder:object:root=true
type ShardplaneControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ShardplaneControlPlane `json:"items"`
}

// ShardplaneControlPlaneSpec is the control plane that is wanted.
//
// +kubebuilder:validation:XValidation:rule=`has(self.plane) && has(self.plane.exposure)`,message=`needs plane.exposure, because machines must reach the API; write one such as {type: LoadBalancer}`
type ShardplaneControlPlaneSpec struct {
	// Version is the Kubernetes version, such as v1.34.3. Raising it upgrades the plane, by one minor version at most.
	Version string `json:"version"`

	// Replicas is the number of apiservers, from 1 to 15. Without it, the plane's availability policy decides.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=15
	Replicas *int32 `json:"replicas,omitempty"`

	// ControlPlaneEndpoint is where the API serves. The provider sets it.
	// +optional
	ControlPlaneEndpoint clusterv1.APIEndpoint `json:"controlPlaneEndpoint,omitzero"`

	PlaneSettings `json:",inline"`
}

// PlaneSettings are what many Clusters can have in common.
type PlaneSettings struct {
	// Plane is the spec of a HostedControlPlane, without its version and its number of apiservers.
	// ---
	// The provider puts that kind's schema here when it writes its manifests.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	Plane shardplane.HostedControlPlaneSpec `json:"plane,omitzero"`

	// Secrets names those of this namespace that Plane refers to. They are copied to the plane's.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	Secrets []string `json:"secrets,omitempty"`
}

// ShardplaneControlPlaneStatus is what the provider last saw.
type ShardplaneControlPlaneStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Available, Degraded, RollingOut, ScalingUp, ScalingDown, Paused and Deleting.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Plane locates the HostedControlPlane.
	// +optional
	Plane PlaneReference `json:"plane,omitzero"`

	// Initialization says whether machines can join.
	// +optional
	Initialization Initialization `json:"initialization,omitzero"`

	// ExternalManagedControlPlane is true: no Node runs the control plane.
	// +optional
	ExternalManagedControlPlane bool `json:"externalManagedControlPlane,omitempty"`

	// Versions counts the apiservers by the version that they run, the oldest first.
	// +listType=map
	// +listMapKey=version
	// +optional
	Versions []clusterv1.StatusVersion `json:"versions,omitempty"`

	// Selector is the label selector of their pods, in the plane's namespace.
	// +optional
	Selector string `json:"selector,omitempty"`

	// Replicas is the number of apiservers that run or are starting.
	// +optional
	Replicas int32 `json:"replicas"`

	// ReadyReplicas is the number that serve.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// AvailableReplicas is the same number.
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`

	// UpToDateReplicas is the number that are as the spec wants them.
	// +optional
	UpToDateReplicas int32 `json:"upToDateReplicas"`
}

// PlaneReference locates a HostedControlPlane.
type PlaneReference struct {
	// Namespace is the one that the provider has made for it.
	Namespace string `json:"namespace"`
	// Name is its name.
	Name string `json:"name"`
}

// Initialization says whether machines can join.
type Initialization struct {
	// ControlPlaneInitialized turns true once the API has served at its endpoint, and stays so.
	// +optional
	ControlPlaneInitialized bool `json:"controlPlaneInitialized,omitempty"`
}
