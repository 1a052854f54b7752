package v1alpha1

// RestoreRequestAnnotation asks for all of a running plane's data to be replaced. Its value is a
// RestoreRequest in JSON, which is answered in status.restore. Removing it calls the restore off,
// until the restored data serves.
const RestoreRequestAnnotation = "restore.shardplane.io/request"

// RemovedOwnersAnnotation is on each restored object that named owners which its backup lacks. It lists
// the references that were removed, as KIND/NAME.
const RemovedOwnersAnnotation = "restore.shardplane.io/removed-owners"

// ConditionEtcdSnapshotRestored says whether the data that a plane was created from is in place.
// Only such a plane has it.
const ConditionEtcdSnapshotRestored = "EtcdSnapshotRestored"

// Restore says where a plane's data comes from.
type Restore struct {
	// From is the URL of a backup, or of a snapshot of any cluster's etcd, which may be in an archive or in
	// OpenShift's backup folder. It starts with s3://, pvc:// or https://, or for a local plane is a path.
	// Without it, restoreSnapshotURL is read.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	From string `json:"from,omitempty"`

	// At is an RFC 3339 time to go back to, or latest. From is then the folder TO/NAMESPACE/NAME of a plane
	// with continuous backup.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	At string `json:"at,omitempty"`

	// SecretName names a Secret like that of spec.backups, which is also the default.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	SecretName string `json:"secretName,omitempty"`

	// IdentitySecretName names a Secret whose key "identity" is the age identity that opens the backup.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	IdentitySecretName string `json:"identitySecretName,omitempty"`

	// NoChecksum lets From be a copy of a member's db file, which has no checksum. Its structure is checked
	// instead. A snapshot that has a checksum must still match it.
	// +optional
	NoChecksum bool `json:"noChecksum,omitempty"`

	// AboveRevision is a resource version that clients may hold. Those of the restored plane are higher.
	// It is needed only where the clock has been set back since they got it.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=8000000000000000
	AboveRevision int64 `json:"aboveRevision,omitempty"`
}

// RestoreRequest is the value of RestoreRequestAnnotation.
type RestoreRequest struct {
	Restore `json:",inline"`

	// Confirm must be status.restore.confirmation. That changes with each request and move, so a
	// request that comes back, as from Git's history, is refused.
	Confirm string `json:"confirm"`

	// ID is any text that tells two requests apart.
	// +optional
	ID string `json:"id,omitempty"`
}

// RestoreStatus describes the restore that is under way or ended last, if there is one.
type RestoreStatus struct {
	// Confirmation is what a request to restore in place must now say.
	// +optional
	Confirmation string `json:"confirmation,omitempty"`

	// Request is the annotation's value, or its digest. It is empty for the restore of a new plane.
	// +optional
	Request string `json:"request,omitempty"`

	// From is the backup or snapshot, without the query of an https URL.
	// +optional
	From string `json:"from,omitempty"`

	// Phase is Running, Succeeded or Failed. A new plane's is tried again after a failure.
	// +optional
	Phase RequestPhase `json:"phase,omitempty"`

	// Message says what it does, what it did, or why it failed.
	// +optional
	Message string `json:"message,omitempty"`
}
