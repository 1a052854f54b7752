package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EtcdSpec says where each kind is stored. It is HyperShift's block with some optional additions.
//
// +kubebuilder:validation:XValidation:rule=`self.managementType != 'Managed' || has(self.managed)`,message=`is required when managementType is Managed; write managed: {} for the defaults`,fieldPath=`.managed`
// +kubebuilder:validation:XValidation:rule=`self.managementType == 'Managed' || !has(self.managed)`,message=`is allowed only when managementType is Managed; remove it or change managementType`,fieldPath=`.managed`
// +kubebuilder:validation:XValidation:rule=`self.managementType != 'Unmanaged' || has(self.unmanaged)`,message=`is required when managementType is Unmanaged; give its endpoint and tls`,fieldPath=`.unmanaged`
// +kubebuilder:validation:XValidation:rule=`self.managementType == 'Unmanaged' || !has(self.unmanaged)`,message=`is allowed only when managementType is Unmanaged; remove it or change managementType`,fieldPath=`.unmanaged`
type EtcdSpec struct {
	// ManagementType says who runs etcd: Shardplane (Managed) or someone else (Unmanaged).
	// +optional
	// +kubebuilder:default=Managed
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message=`cannot be changed after creation`,messageExpression=`'cannot be changed after creation, because the data would be left behind; keep %s'.format([oldSelf])`
	ManagementType EtcdManagementType `json:"managementType,omitempty"`

	// Managed describes the etcd clusters that Shardplane runs. It goes with the type Managed.
	// +optional
	Managed *ManagedEtcdSpec `json:"managed,omitempty"`

	// Unmanaged describes etcd clusters that someone else runs. It goes with the type Unmanaged.
	// +optional
	Unmanaged *UnmanagedEtcdSpec `json:"unmanaged,omitempty"`

	// KeyPrefix is the prefix of every key that kube-apiserver stores.
	// +optional
	// +kubebuilder:default="/registry"
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule=`self.matches('^/?[a-zA-Z0-9_][a-zA-Z0-9_.-]*(/[a-zA-Z0-9_][a-zA-Z0-9_.-]*)*$')`,message=`must be a path of letters, digits, dots, dashes and underscores with no slash at its end, such as /registry or kubernetes.io`
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message=`cannot be changed after creation`,messageExpression=`'cannot be changed after creation, because every stored object would seem gone; keep %s'.format([oldSelf])`
	KeyPrefix string `json:"keyPrefix,omitempty"`

	// Router says when kube-apiserver reaches its shards through the router: Always, or with Auto,
	// the default, only for a custom kind or a move. A change restarts the apiservers.
	// +optional
	Router RouterPolicy `json:"router,omitempty"`
}

// RouterPolicy says when the router is between kube-apiserver and its shards.
// +kubebuilder:validation:Enum=Auto;Always
type RouterPolicy string

// The router's policies.
const (
	RouterAuto   RouterPolicy = "Auto"
	RouterAlways RouterPolicy = "Always"
)

// EtcdManagementType says who runs etcd.
// +kubebuilder:validation:Enum=Managed;Unmanaged
type EtcdManagementType string

// The management types.
const (
	Managed   EtcdManagementType = "Managed"
	Unmanaged EtcdManagementType = "Unmanaged"
)

// ManagedEtcdSpec describes the etcd clusters that Shardplane runs.
type ManagedEtcdSpec struct {
	// Storage is the default shard's storage, from which the other shards inherit.
	// +optional
	// +kubebuilder:default={}
	Storage ManagedEtcdStorage `json:"storage,omitzero"`

	// Backup names HyperShift's key for encrypting backups. The schema accepts it, and the plane
	// reports it as unsupported. Backups are set up in spec.backups.
	// +optional
	Backup *EtcdBackup `json:"backup,omitempty"`

	// Scheduling adds to the plane's placement for the default shard.
	// +optional
	Scheduling *EtcdScheduling `json:"scheduling,omitempty"`

	// Shards each hold some kinds apart. All other kinds stay in the shard called default.
	// An edit moves the kinds while the plane runs.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10
	Shards []ManagedEtcdShard `json:"shards,omitempty"`

	// Version is the etcd version of every shard: v3.6.17 or a later 3.6, or v3.7.4 or a later 3.7.
	// Without it a new plane takes the release's default and keeps that. It can rise.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule=`self.matches('^v3[.](6[.](1[7-9]|[2-9][0-9]|[1-9][0-9]{2})|7[.]([4-9]|[1-9][0-9]{1,2}))$')`,message=`is not a supported etcd version; write v3.6.17 or a later 3.6, or v3.7.4 or a later 3.7`
	Version string `json:"version,omitempty"`

	// Quota is the database size at which the default shard refuses writes. It must fit the volume.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`[type(self)] == [int] ? self > 0 : self.matches('^[0.+]*[1-9]')`,message=`must be more than zero, such as 2Gi`
	Quota *resource.Quantity `json:"quota,omitempty"`

	// UpdateStrategy says which members of the default shard are restarted for a change.
	// +optional
	UpdateStrategy *UpdateStrategy `json:"updateStrategy,omitempty"`

	// Pods adjusts the default shard's pods, on top of spec.components.etcd.
	// +optional
	Pods *PodSettings `json:"pods,omitempty"`

	// Defrag says when the members of every shard are defragmented.
	// +optional
	Defrag EtcdDefrag `json:"defrag,omitzero"`

	// Moves says how kinds are moved when an edit gives them another shard.
	// +optional
	Moves EtcdMoves `json:"moves,omitzero"`
}

// ManagedEtcdStorage is the default shard's storage, from which other shards inherit.
//
// +kubebuilder:validation:XValidation:rule=`(has(self.restoreSnapshotURL) ? self.restoreSnapshotURL : []) == (has(oldSelf.restoreSnapshotURL) ? oldSelf.restoreSnapshotURL : [])`,message=`cannot be set, changed or removed after creation, because it applies only to a new plane; keep it as it was`,fieldPath=`.restoreSnapshotURL`
type ManagedEtcdStorage struct {
	// Type is PersistentVolume: the default shard is never kept in memory.
	// +optional
	// +kubebuilder:default=PersistentVolume
	// +kubebuilder:validation:Enum=PersistentVolume
	Type StorageType `json:"type,omitempty"`

	// PersistentVolume describes the claim of each member.
	// +optional
	// +kubebuilder:default={}
	PersistentVolume *EtcdPersistentVolume `json:"persistentVolume,omitempty"`

	// RestoreSnapshotURL is a snapshot or a backup that a new plane starts from, split into its
	// shards. It is HyperShift's form of spec.restore.from.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=1
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule=`self.all(u, u.startsWith('https://') || u.startsWith('s3://'))`,message=`must start with https:// or s3://`
	RestoreSnapshotURL []string `json:"restoreSnapshotURL,omitempty"`
}

// StorageType is the kind of volume that holds a member's data.
type StorageType string

// The storage types.
const (
	PersistentVolume StorageType = "PersistentVolume"
	EmptyDir         StorageType = "EmptyDir"
)

// EtcdPersistentVolume describes the claim of each member.
type EtcdPersistentVolume struct {
	// StorageClassName is the class of each claim. Without it the cluster's default class applies;
	// "" asks for a volume that has no class.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	StorageClassName *string `json:"storageClassName,omitempty"`

	// Size is the size of each claim, also in the shards that give none of their own. It can grow.
	// ---
	// The rules look at the exponent first: parsing 1e-999999999 would take minutes.
	// +optional
	// +kubebuilder:default="8Gi"
	// +kubebuilder:validation:XValidation:rule=`(type(self) == int || (!self.matches('[eE].{4}') && isQuantity(self))) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).isGreaterThan(quantity('0')) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).isLessThan(quantity('1Ei'))`,message=`must be a quantity above zero and below 1Ei, such as 8Gi`
	Size *resource.Quantity `json:"size,omitempty"`
}

// EtcdScheduling adds to the plane's own placement.
// +kubebuilder:validation:MinProperties=1
type EtcdScheduling struct {
	// NodeSelector is merged with the plane's.
	// +optional
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=16
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Tolerations are added to the plane's.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// EtcdDefrag says when the members of every shard are defragmented.
type EtcdDefrag struct {
	// Interval is the time between checks, at least 1s. The default is 10m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') && duration(self) >= duration('1s')`,message=`must be a duration of at least 1s, such as 90s, 10m or 24h`
	Interval *metav1.Duration `json:"interval,omitempty"`

	// MinSize is the file size below which a member is left alone. The default is 100Mi.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`(type(self) == int || (!self.matches('[eE].{4}') && isQuantity(self))) && !(type(self) == int ? quantity('0').add(int(self)) : quantity(self)).isLessThan(quantity('0')) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).isLessThan(quantity('1Ei'))`,message=`must be a quantity from zero to below 1Ei, such as 100Mi`
	MinSize *resource.Quantity `json:"minSize,omitempty"`

	// MinFreePercent is the share of the file that must be unused. The default is 45.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=99
	MinFreePercent *int32 `json:"minFreePercent,omitempty"`
}
