package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EtcdSpec says where each kind is stored.
type EtcdSpec struct {
	ManagementType EtcdManagementType `json:"managementType"`
	Managed        *ManagedEtcdSpec   `json:"managed,omitempty"`
	Unmanaged      *UnmanagedEtcdSpec `json:"unmanaged,omitempty"`
	// KeyPrefix is the prefix of every key that kube-apiserver stores.
	KeyPrefix string `json:"keyPrefix,omitempty"`
}

// EtcdManagementType says who runs etcd.
type EtcdManagementType string

// The management types.
const (
	Managed   EtcdManagementType = "Managed"
	Unmanaged EtcdManagementType = "Unmanaged"
)

// ManagedEtcdSpec describes the etcd clusters that Shardplane runs.
type ManagedEtcdSpec struct {
	Storage    ManagedEtcdStorage `json:"storage"`
	Backup     *EtcdBackup        `json:"backup,omitempty"`
	Scheduling *EtcdScheduling    `json:"scheduling,omitempty"`
	Shards     []ManagedEtcdShard `json:"shards,omitempty"`
	// Version is the etcd version of every shard, such as v3.6.17.
	Version string             `json:"version,omitempty"`
	Quota   *resource.Quantity `json:"quota,omitempty"`
	Defrag  EtcdDefrag         `json:"defrag,omitzero"`
}

// ManagedEtcdStorage is the default shard's storage, from which other shards inherit.
type ManagedEtcdStorage struct {
	Type               StorageType           `json:"type"`
	PersistentVolume   *EtcdPersistentVolume `json:"persistentVolume,omitempty"`
	RestoreSnapshotURL []string              `json:"restoreSnapshotURL,omitempty"`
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
	StorageClassName *string            `json:"storageClassName,omitempty"`
	Size             *resource.Quantity `json:"size,omitempty"`
}

// ManagedEtcdShard is an etcd cluster that holds some kinds apart from the rest.
type ManagedEtcdShard struct {
	Name       string             `json:"name"`
	Resources  []ShardResource    `json:"resources"`
	Replicas   int32              `json:"replicas"`
	Storage    *ShardStorage      `json:"storage,omitempty"`
	Scheduling *EtcdScheduling    `json:"scheduling,omitempty"`
	Quota      *resource.Quantity `json:"quota,omitempty"`
}

// ShardResource names a kind by its group and plural.
type ShardResource struct {
	APIGroup string `json:"apiGroup"`
	Resource string `json:"resource"`
}

// ShardStorage overrides the storage that a shard inherits.
type ShardStorage struct {
	Type             StorageType            `json:"type"`
	PersistentVolume *ShardPersistentVolume `json:"persistentVolume,omitempty"`
}

// ShardPersistentVolume overrides the class that a shard inherits.
type ShardPersistentVolume struct {
	StorageClassName string `json:"storageClassName,omitempty"`
}

// EtcdScheduling adds to the plane's own placement.
type EtcdScheduling struct {
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
}

// EtcdDefrag says when the members of every shard are defragmented.
type EtcdDefrag struct {
	// Interval is the time between checks. The default is 10m.
	Interval *metav1.Duration `json:"interval,omitempty"`
	// MinSize is the file size below which a member is left alone. The default is 100Mi.
	MinSize *resource.Quantity `json:"minSize,omitempty"`
	// MinFreePercent is the share of the file that must be unused. The default is 45.
	MinFreePercent *int32 `json:"minFreePercent,omitempty"`
}

// EtcdBackup is HyperShift's key for backups.
type EtcdBackup struct {
	Platform string `json:"platform"`
}

// UnmanagedEtcdSpec describes etcd clusters that someone else runs.
type UnmanagedEtcdSpec struct {
	Endpoint string               `json:"endpoint"`
	TLS      EtcdTLS              `json:"tls"`
	Shards   []UnmanagedEtcdShard `json:"shards,omitempty"`
}

// EtcdTLS is the identity that kube-apiserver shows to every unmanaged shard.
type EtcdTLS struct {
	ClientSecret corev1.LocalObjectReference `json:"clientSecret"`
}

// UnmanagedEtcdShard routes some kinds to an etcd cluster that someone else runs.
type UnmanagedEtcdShard struct {
	Name      string          `json:"name"`
	Resources []ShardResource `json:"resources"`
	Endpoint  string          `json:"endpoint"`
}
