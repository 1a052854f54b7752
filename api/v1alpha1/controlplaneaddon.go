package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AddOnKind is the kind of a ControlPlaneAddOn.
const AddOnKind = "ControlPlaneAddOn"

// AddOnLabel gives an add-on's objects and pods its name.
const AddOnLabel = "shardplane.io/add-on"

// ControlPlaneAddOn is a set of templates that runs beside, or inside, each plane that it selects.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=planeaddon;planeaddons,categories=shardplane
// +kubebuilder:printcolumn:name=Revision,type=string,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name=Planes,type=integer,JSONPath=`.status.planes`
// +kubebuilder:printcolumn:name=Updated,type=integer,JSONPath=`.status.updatedPlanes`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule=`self.metadata.name.matches('^[a-z0-9-]{1,40}$')`,message=`must be at most 40 lowercase letters, digits and dashes, because it becomes a part of other names; change it`,fieldPath=`.metadata.name`
type ControlPlaneAddOn struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what runs, and for which planes.
	Spec ControlPlaneAddOnSpec `json:"spec"`

	// Status says how far it has come in the fleet.
	// +optional
	// +kubebuilder:default={observedGeneration:0}
	Status ControlPlaneAddOnStatus `json:"status,omitzero"`
}

// ControlPlaneAddOnList is a list of ControlPlaneAddOns.
//
// +kubebuilder:object:root=true
type ControlPlaneAddOnList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ControlPlaneAddOn `json:"items"`
}

// ControlPlaneAddOnSpec says what runs, and for which planes.
type ControlPlaneAddOnSpec struct {
	// PlaneSelector picks HostedControlPlanes by their labels. An empty one picks all.
	PlaneSelector metav1.LabelSelector `json:"planeSelector"`

	AddOnContent `json:",inline"`

	// Rollout says how quickly a change goes through the fleet.
	// +optional
	// +kubebuilder:default={}
	Rollout AddOnRollout `json:"rollout,omitzero"`
}

// AddOnContent is what a plane gets. Each change to it is a new revision.
type AddOnContent struct {
	// Identity asks for a Secret with a kubeconfig, in each plane's namespace. It is renewed.
	// +optional
	Identity *Identity `json:"identity,omitempty"`

	// Components are the parts that are rendered, applied and judged together.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	Components []AddOnComponent `json:"components"`
}

// AddOnComponent is one template.
type AddOnComponent struct {
	// Name tells it from the add-on's other components.
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:XValidation:rule=`!format.dns1123Label().validate(self).hasValue()`,message=`must consist of lower-case letters, digits and dashes`
	Name string `json:"name"`

	// Target is where its objects go: the plane's namespace in the management cluster, or the hosted cluster.
	Target AddOnTarget `json:"target"`

	// ForEachShard renders it once for each shard.
	// +optional
	ForEachShard bool `json:"forEachShard,omitempty"`

	// After names the components that must be ready before this one's workloads are applied.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=15
	// +kubebuilder:validation:items:MaxLength=20
	After []string `json:"after,omitempty"`

	// Template is a Go template of YAML documents.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=524288
	Template string `json:"template"`
}

// AddOnTarget is where a component's objects go.
// +kubebuilder:validation:Enum=PlaneNamespace;HostedCluster
type AddOnTarget string

// The targets.
const (
	PlaneNamespace AddOnTarget = "PlaneNamespace"
	HostedCluster  AddOnTarget = "HostedCluster"
)

// AddOnRollout says how quickly a change goes through the fleet. Planes take it in the order of their WaveLabel.
type AddOnRollout struct {
	// MaxPlanes is how many planes have their turn at once. With 0, none begins.
	// +optional
	// +kubebuilder:default=5
	// +kubebuilder:validation:Minimum=0
	MaxPlanes *int32 `json:"maxPlanes,omitempty"`

	// SoakSeconds is how long the add-on and its plane must be well before a turn ends.
	// +optional
	// +kubebuilder:default=60
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=86400
	SoakSeconds *int32 `json:"soakSeconds,omitempty"`
}

// ControlPlaneAddOnStatus says how far an add-on has come in the fleet.
type ControlPlaneAddOnStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Revision identifies that spec's identity and components.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Planes is the number that it selects.
	// +optional
	Planes int32 `json:"planes"`

	// UpdatedPlanes is the number of those whose turn for the revision has ended.
	// +optional
	UpdatedPlanes int32 `json:"updatedPlanes"`

	// Conditions has Ready, and while that is false, either Reconciling or Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// PlaneAddOnStatus is the state of a ControlPlaneAddOn on one plane.
type PlaneAddOnStatus struct {
	// Name is the add-on's.
	Name string `json:"name"`

	// Revision is the one that the plane has. It is empty until the plane's first turn.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Phase says how it stands.
	Phase AddOnPhase `json:"phase"`

	// Message says what it waits for, or what is wrong.
	// +optional
	Message string `json:"message,omitempty"`
}

// AddOnPhase is how an add-on stands on one plane.
// +kubebuilder:validation:Enum=Ready;Waiting;Progressing;Failing;Removing
type AddOnPhase string

// The phases of an add-on.
const (
	// AddOnReady means that the plane has the newest revision, and that all of it runs.
	AddOnReady AddOnPhase = "Ready"
	// AddOnWaiting means that it waits for its turn, or for the plane.
	AddOnWaiting AddOnPhase = "Waiting"
	// AddOnProgressing means that it is being applied, or is watched in its turn.
	AddOnProgressing AddOnPhase = "Progressing"
	// AddOnFailing means that it cannot be rendered or applied, or that a workload is stuck.
	AddOnFailing AddOnPhase = "Failing"
	// AddOnRemoving means that its objects are being deleted.
	AddOnRemoving AddOnPhase = "Removing"
)
