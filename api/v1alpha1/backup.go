package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BackupRequestAnnotation asks for a backup now. Each new value is a new request, answered in
// status.backups.request. A value that begins with a brace is a BackupRequest in JSON.
const BackupRequestAnnotation = "backup.shardplane.io/request"

// ConditionBackupOverdue is true while the schedule has not been met. Only a plane with a schedule has it.
const ConditionBackupOverdue = "BackupOverdue"

// ConditionBackupLagging is true while a plane's latest changes cannot be restored. Only a plane with continuous backup has it.
const ConditionBackupLagging = "BackupLagging"

// Backups says where the plane's backups go, and when they are taken.
//
// +kubebuilder:validation:XValidation:rule=`!has(self.schedule) || has(self.to)`,message=`is required with a schedule; write s3://BUCKET/PREFIX or pvc://CLAIM`,fieldPath=`.to`
// +kubebuilder:validation:XValidation:rule=`!has(self.continuous) || has(self.to)`,message=`is required with continuous; write s3://BUCKET/PREFIX or pvc://CLAIM`,fieldPath=`.to`
// +kubebuilder:validation:XValidation:rule=`!has(self.to) || has(self.recipients) || self.?unencrypted.orValue(false)`,message=`is required, because a backup holds every Secret and the plane's keys; list an age public key, or set unencrypted to true`,fieldPath=`.recipients`
// +kubebuilder:validation:XValidation:rule=`!has(self.recipients) || !self.?unencrypted.orValue(false)`,message=`contradicts recipients; remove one of the two`,fieldPath=`.unencrypted`
type Backups struct {
	BackupSettings `json:",inline"`

	// Schedule is five cron fields in UTC, @hourly, @daily, @weekly, or @every and a duration. Each
	// plane is late by a fixed time of its own, of up to an hour, which spreads a fleet's backups.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Schedule string `json:"schedule,omitempty"`

	// Keep is how many whole scheduled backups stay. The default is 7. Those taken on request all stay.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	Keep int32 `json:"keep,omitempty"`

	// Continuous also stores every change, so that the plane can be restored to any time.
	// +optional
	Continuous *ContinuousBackup `json:"continuous,omitempty"`

	// ServiceAccountAnnotations go on the accounts shardplane-backup and shardplane-restore, for workload identity.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	ServiceAccountAnnotations map[string]string `json:"serviceAccountAnnotations,omitempty"`
}

// ContinuousBackup stores the changes between snapshots.
type ContinuousBackup struct {
	// Interval is the longest that a change waits to be stored. The default is 10s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]{1,4}(m|s)){1,2}$') && duration(self) >= duration('1s') && duration(self) <= duration('10m')`,message=`must be a duration from 1s to 10m, such as 10s`
	Interval *metav1.Duration `json:"interval,omitempty"`
}

// BackupSettings say what one backup holds, and where it goes.
type BackupSettings struct {
	// To is s3://BUCKET/PREFIX or pvc://CLAIM/DIR, or for a local plane an absolute directory.
	// Each backup is a folder in NAMESPACE/NAME below it.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=768
	To string `json:"to,omitempty"`

	// SecretName names a Secret with the store's AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and
	// optionally AWS_SESSION_TOKEN, AWS_REGION, AWS_ENDPOINT_URL and a private authority as ca.crt.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	SecretName string `json:"secretName,omitempty"`

	// Recipients are age public keys. The identity of any one of them opens the backup.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=2048
	Recipients []string `json:"recipients,omitempty"`

	// Unencrypted stores every Secret and the plane's keys in the clear.
	// +optional
	Unencrypted bool `json:"unencrypted,omitempty"`

	// IncludeMemory adds a shard that keeps only Events in memory, which is otherwise left out.
	// +optional
	IncludeMemory bool `json:"includeMemory,omitempty"`
}

// BackupRequest is the long form of BackupRequestAnnotation. What it leaves out is as in spec.backups.
type BackupRequest struct {
	BackupSettings `json:",inline"`

	// ID is any text that tells two requests apart.
	// +optional
	ID string `json:"id,omitempty"`
}

// BackupsStatus is the state of the plane's backups.
type BackupsStatus struct {
	// LastSuccess is the latest backup that was completed.
	// +optional
	LastSuccess *BackupOutcome `json:"lastSuccess,omitempty"`

	// LastFailure is the latest that was not, unless one has been since.
	// +optional
	LastFailure *BackupOutcome `json:"lastFailure,omitempty"`

	// DueTime is when the schedule wants the next. It is in the past until that one has succeeded.
	// +optional
	DueTime *metav1.Time `json:"dueTime,omitempty"`

	// Message says what is under way or waited for, if anything.
	// +optional
	Message string `json:"message,omitempty"`

	// Continuous is set while spec.backups.continuous is.
	// +optional
	Continuous *ContinuousBackupStatus `json:"continuous,omitempty"`

	// Request answers the latest request for a backup. After a success its message is the URL.
	// +optional
	Request *RequestStatus `json:"request,omitempty"`
}

// ContinuousBackupStatus says to which times the plane can be restored.
type ContinuousBackupStatus struct {
	// URL is what a restore at a time takes as from.
	// +optional
	URL string `json:"url,omitempty"`

	// Restorable has the latest ten spans of time, the oldest first. A restore between two of them is refused.
	// +optional
	// +listType=atomic
	Restorable []TimeSpan `json:"restorable,omitempty"`

	// Message says what is in the way, if anything.
	// +optional
	Message string `json:"message,omitempty"`
}

// TimeSpan includes both its ends.
type TimeSpan struct {
	// From is its start.
	From metav1.Time `json:"from"`

	// Until is its end. It is left out while the span keeps up with the present.
	// +optional
	Until *metav1.Time `json:"until,omitempty"`
}

// BackupOutcome is how one backup ended.
type BackupOutcome struct {
	// Time is when the snapshots were taken, or when it failed.
	Time metav1.Time `json:"time"`

	// URL is where a completed backup is.
	// +optional
	URL string `json:"url,omitempty"`

	// Bytes is its size in the store.
	// +optional
	Bytes int64 `json:"bytes,omitempty"`

	// LeftOut says which kinds a completed backup lacks, and why.
	// +optional
	LeftOut string `json:"leftOut,omitempty"`

	// Message says why it failed, or why older backups were not removed.
	// +optional
	Message string `json:"message,omitempty"`
}
