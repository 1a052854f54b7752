package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The rules that managed and unmanaged shards share (names, routes, endpoints)
// are in hack/crdgen, which writes them into the CRD once for each list.

// ManagedEtcdShard is an etcd cluster that holds some kinds apart from the rest.
type ManagedEtcdShard struct {
	// Name tells the shard from the others: lower-case letters, digits and dashes, and not default.
	// +kubebuilder:validation:MaxLength=48
	Name string `json:"name"`

	// Resources are the kinds that the shard holds. No kind may be in two shards.
	// +listType=map
	// +listMapKey=apiGroup
	// +listMapKey=resource
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	Resources []ShardResource `json:"resources"`

	// Replicas is the number of members, 1 or 3, whatever the availability policy.
	// +kubebuilder:validation:XValidation:rule=`self == 1 || self == 3`,message=`must be 1 or 3`,messageExpression=`self == 2 ? '2 members cannot survive a failure; use 1 or 3' : 'a shard cannot have %d members; use 1 or 3'.format([self])`
	Replicas int32 `json:"replicas"`

	// Storage overrides what the shard inherits: a PersistentVolume of the default shard's
	// class and size.
	// +optional
	Storage *ShardStorage `json:"storage,omitempty"`

	// Scheduling adds to the plane's placement for this shard.
	// +optional
	Scheduling *EtcdScheduling `json:"scheduling,omitempty"`

	// Quota is the database size at which this shard refuses writes. It must fit the volume.
	// ---
	// Kubernetes 1.33 prices a bare comparison of types as one of two 3 MB strings, hence the lists.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`[type(self)] == [int] ? self > 0 : self.matches('^[0.+]*[1-9]')`,message=`must be more than zero, such as 2Gi`
	Quota *resource.Quantity `json:"quota,omitempty"`

	// UpdateStrategy says which members of this shard are restarted for a change.
	// +optional
	UpdateStrategy *UpdateStrategy `json:"updateStrategy,omitempty"`

	// Pods adjusts this shard's pods, on top of spec.components.etcd.
	// +optional
	Pods *PodSettings `json:"pods,omitempty"`
}

// AllResources stands for each kind of a custom group that no shard names.
const AllResources = "*"

// ShardResource names a built-in or custom kind by its group and plural.
type ShardResource struct {
	// APIGroup is the kind's group, without a version. Write "" for core kinds.
	// +kubebuilder:validation:MaxLength=253
	APIGroup string `json:"apiGroup"`

	// Resource is the kind's lower-case plural, such as leases. In a custom group, "*" stands for
	// every kind that no shard names.
	// +kubebuilder:validation:MaxLength=63
	Resource string `json:"resource"`
}

// ShardStorage overrides the storage that a shard inherits.
//
// +kubebuilder:validation:XValidation:rule=`self.type != 'EmptyDir' || !has(self.persistentVolume)`,message=`is allowed only when type is PersistentVolume; remove it or change type`,fieldPath=`.persistentVolume`
type ShardStorage struct {
	// Type is PersistentVolume, or EmptyDir for a volume in memory that is lost with its pod.
	// +optional
	// +kubebuilder:default=PersistentVolume
	// +kubebuilder:validation:Enum=PersistentVolume;EmptyDir
	Type StorageType `json:"type,omitempty"`

	// Size is that of each member's volume. Without it a claim has the default shard's size, and a new
	// shard in memory has 1Gi, or what its quota needs, up to that size.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`[type(self)] == [int] ? self > 0 : self.matches('^[0.+]*[1-9]')`,message=`must be more than zero, such as 2Gi`
	Size *resource.Quantity `json:"size,omitempty"`

	// PersistentVolume overrides the class that the shard inherits.
	// +optional
	PersistentVolume *ShardPersistentVolume `json:"persistentVolume,omitempty"`

	// AllowDataLoss lets a new plane, or an edit, put kinds other than Events and Leases into memory.
	// +optional
	AllowDataLoss bool `json:"allowDataLoss,omitempty"`
}

// ShardPersistentVolume overrides the class that a shard inherits.
// +kubebuilder:validation:MinProperties=1
type ShardPersistentVolume struct {
	// StorageClassName is the class of this shard's claims.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')`,message=`is not the name of a StorageClass; use lower-case letters, digits, dots and dashes`
	StorageClassName string `json:"storageClassName,omitempty"`
}

// UnmanagedEtcdSpec describes etcd clusters that someone else runs.
type UnmanagedEtcdSpec struct {
	// Endpoint is the https URL of the default shard, or several with commas between them.
	// +kubebuilder:validation:MaxLength=255
	Endpoint string `json:"endpoint"`

	// TLS is the identity that kube-apiserver shows to every shard.
	TLS EtcdTLS `json:"tls"`

	// Shards each hold some kinds apart. All other kinds stay in the shard called default.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10
	Shards []UnmanagedEtcdShard `json:"shards,omitempty"`
}

// EtcdTLS is the identity that kube-apiserver shows to every unmanaged shard.
type EtcdTLS struct {
	// ClientSecret names a Secret in the plane's namespace with the keys etcd-client-ca.crt,
	// etcd-client.crt and etcd-client.key.
	ClientSecret corev1.LocalObjectReference `json:"clientSecret"`
}

// UnmanagedEtcdShard routes some kinds to an etcd cluster that someone else runs.
type UnmanagedEtcdShard struct {
	// Name tells the shard from the others: lower-case letters, digits and dashes, and not default.
	// +kubebuilder:validation:MaxLength=48
	Name string `json:"name"`

	// Resources are the kinds that the shard holds. No kind may be in two shards.
	// +listType=map
	// +listMapKey=apiGroup
	// +listMapKey=resource
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	Resources []ShardResource `json:"resources"`

	// Endpoint is the https URL of this shard, or several with semicolons between them.
	// +kubebuilder:validation:MaxLength=267
	Endpoint string `json:"endpoint"`
}
