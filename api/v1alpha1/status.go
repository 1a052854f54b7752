package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The condition types of a HostedControlPlane.
const (
	// ConditionAvailable is true while the plane's API serves the kinds of the default shard.
	ConditionAvailable = "Available"
	// ConditionProgressing is true while the operator works towards the spec.
	ConditionProgressing = "Progressing"
	// ConditionDegraded is true while a part of the plane is failing.
	ConditionDegraded = "Degraded"
	// ConditionValidConfiguration is false when the spec asks for something that cannot be done.
	ConditionValidConfiguration = "ValidConfiguration"
	// ConditionEtcdAvailable is true while every shard has a quorum.
	ConditionEtcdAvailable = "EtcdAvailable"
)

// The condition types that sum up the others, as kstatus and so Flux read them. Exactly one is true.
const (
	// ConditionReady is true while the plane is as its spec asks, which may be paused, quiesced or hibernated.
	ConditionReady = "Ready"
	// ConditionReconciling is there only while the plane is not ready and the operator is at work on it.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is there only while the plane will not be ready until a person acts.
	ConditionStalled = "Stalled"
)

// ConditionSurvivesNodeLoss is true while every managed shard would keep its quorum without any one node.
const ConditionSurvivesNodeLoss = "SurvivesNodeLoss"

// Reasons of a false SurvivesNodeLoss.
const (
	// ReasonMembersShareNode means that most of a shard's members run on one node.
	ReasonMembersShareNode = "MembersShareNode"
	// ReasonMemberMissing means that a shard lacks a member already.
	ReasonMemberMissing = "MemberMissing"
	// ReasonSingleMember means that a shard has only one.
	ReasonSingleMember = "SingleMember"
)

// ConditionAddOnsFailing is there only while a ControlPlaneAddOn fails, or workers cannot run the pods of an add-on or of the relay.
const ConditionAddOnsFailing = "AddOnsFailing"

// WaveLabel on a plane is a whole number. Where a new operator has to restart pods, lower waves go
// first, and planes without one last.
const WaveLabel = "shardplane.io/wave"

// ConditionOutdated is there only while the plane waits for its turn to take a new operator's pod templates, or has it.
const ConditionOutdated = "Outdated"

// Reasons of Outdated, beside ReasonPaused.
const (
	// ReasonAwaitingWave means that an earlier wave has not ended.
	ReasonAwaitingWave = "AwaitingWave"
	// ReasonAwaitingTurn means that enough planes of its own wave have their turn.
	ReasonAwaitingTurn = "AwaitingTurn"
	// ReasonRolling means that the plane has its turn.
	ReasonRolling = "Rolling"
	// ReasonAwaitingHealth means that it must be ready first, and holds up later waves.
	ReasonAwaitingHealth = "AwaitingHealth"
	// ReasonRolloutHalted means that another plane is degraded in its turn.
	ReasonRolloutHalted = "RolloutHalted"
)

// DefragRequestPrefix and a shard's name make up the annotation that asks for that shard
// to be defragmented. Each new value is a new request, answered in the shard's status.
const DefragRequestPrefix = "defrag.shardplane.io/"

// HostedControlPlaneStatus is what the operator last saw. Sizes and leaders change too often
// to be stored here; `shardplane status` reads them live.
type HostedControlPlaneStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes. It is 0 until an operator has seen the plane.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Available, Progressing, Degraded, ValidConfiguration and EtcdAvailable, and
	// where they apply, Exposed, SurvivesNodeLoss, AddOnsFailing, BackupOverdue, BackupLagging, Outdated and EtcdSnapshotRestored.
	// Ready sums them up, and while it is false, either Reconciling or Stalled is true.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Version is the highest Kubernetes version that an apiserver has run. The spec cannot go below it.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	Version string `json:"version,omitempty"`

	// Upgrade is set until the apiservers, the controllers and the add-ons all have the spec's version.
	// +optional
	Upgrade *UpgradeStatus `json:"upgrade,omitempty"`

	// EtcdVersion is the highest version of the spec's that a member has run. The spec cannot go below it.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	EtcdVersion string `json:"etcdVersion,omitempty"`

	// VolumeSize is the size of the default shard's smallest volume. The spec cannot go below it.
	// +optional
	VolumeSize *resource.Quantity `json:"volumeSize,omitempty"`

	// Endpoint is the URL of the plane's API, as its kubeconfig and its workers have it. It is
	// empty until the exposure has an address.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`

	// Kubeconfig locates an administrator's kubeconfig.
	// +optional
	Kubeconfig *SecretKeyReference `json:"kubeconfig,omitempty"`

	// APIServers counts those that run.
	// +optional
	APIServers APIServersStatus `json:"apiServers,omitzero"`

	// Shards lists every shard, the default one first.
	// +listType=map
	// +listMapKey=name
	// +optional
	Shards []ShardStatus `json:"shards,omitempty"`

	// Move is the move of kinds between shards that is wanted, under way, or ended last.
	// +optional
	Move *MoveStatus `json:"move,omitempty"`

	// Backups is the state of the plane's backups.
	// +optional
	Backups BackupsStatus `json:"backups,omitzero"`

	// Restore is the restore that is under way or ended last, and how to confirm another.
	// +optional
	Restore RestoreStatus `json:"restore,omitzero"`

	// Certificates is the state of the plane's authorities and certificates.
	// +optional
	Certificates CertificatesStatus `json:"certificates,omitzero"`

	// Encryption says how Secrets are stored.
	// +optional
	Encryption EncryptionStatus `json:"encryption,omitzero"`

	// AddOns lists those that are on.
	// +listType=map
	// +listMapKey=name
	// +optional
	AddOns []AddOnStatus `json:"addOns,omitempty"`

	// ControlPlaneAddOns lists those that select the plane, or that it still has.
	// +listType=map
	// +listMapKey=name
	// +optional
	ControlPlaneAddOns []PlaneAddOnStatus `json:"controlPlaneAddOns,omitempty"`

	// Components lists every part of the plane.
	// +listType=map
	// +listMapKey=name
	// +optional
	Components []ComponentStatus `json:"components,omitempty"`
}

// APIServersStatus counts a plane's apiservers.
type APIServersStatus struct {
	// Replicas is the number that run or are starting.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`
	// ReadyReplicas is the number that clients are sent to.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`
	// UpdatedReplicas is the number that have the newest pod template.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas,omitempty"`
	// Selector is the label selector of their pods, for autoscalers.
	// +optional
	Selector string `json:"selector,omitempty"`
	// Versions counts them by their Kubernetes version, the oldest first.
	// +listType=map
	// +listMapKey=version
	// +optional
	Versions []VersionCount `json:"versions,omitempty"`
}

// VersionCount is how many apiservers have one Kubernetes version.
type VersionCount struct {
	// Version is one such as v1.34.3.
	Version string `json:"version"`
	// Replicas is their number.
	Replicas int32 `json:"replicas"`
}

// SecretKeyReference locates a value in a Secret of the plane's namespace.
type SecretKeyReference struct {
	// Name is the Secret's name.
	Name string `json:"name"`
	// Key is the key of the value.
	Key string `json:"key"`
}

// ShardStatus is the state of one shard.
type ShardStatus struct {
	// Name is the shard's name; the shard that holds everything else is called default.
	Name string `json:"name"`
	// Generation numbers the set of objects that runs the shard. A move into it makes a new one.
	// +optional
	Generation int32 `json:"generation,omitempty"`

	// Resources are the kinds routed here, as resource.group.
	// +listType=atomic
	// +optional
	Resources []string `json:"resources,omitempty"`
	// Unmatched are the entries for custom kinds that route nothing at present.
	// +listType=map
	// +listMapKey=resource
	// +optional
	Unmatched []UnmatchedResource `json:"unmatched,omitempty"`
	// Available says that the shard serves reads.
	Available bool `json:"available"`
	// Replicas is the number of members that the shard has now. Unmanaged shards have none.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`
	// HealthyReplicas is the number of voting members that serve.
	// +optional
	HealthyReplicas int32 `json:"healthyReplicas,omitempty"`
	// ReadyReplicas is the number of members whose pods are ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`
	// CurrentReplicas is the number of members that run CurrentRevision.
	// +optional
	CurrentReplicas int32 `json:"currentReplicas,omitempty"`
	// UpdatedReplicas is the number of members that run UpdateRevision.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas,omitempty"`
	// CurrentRevision is the ControllerRevision that the members are leaving, or all run.
	// +optional
	CurrentRevision string `json:"currentRevision,omitempty"`
	// UpdateRevision is the ControllerRevision that a new pod gets.
	// +optional
	UpdateRevision string `json:"updateRevision,omitempty"`
	// Rollout says how far the shard is from its spec. Unmanaged shards have none.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`
	// Message says what is wrong or under way, if anything.
	// +optional
	Message string `json:"message,omitempty"`
	// Healing is set while the shard has a fault, or is nearly full.
	// +optional
	Healing *HealingStatus `json:"healing,omitempty"`
	// Recover answers the latest request to rebuild this shard.
	// +optional
	Recover *RequestStatus `json:"recover,omitempty"`
	// Defrag answers the latest request to defragment this shard.
	// +optional
	Defrag *RequestStatus `json:"defrag,omitempty"`
	// Undo answers the latest request to go back to an earlier pod template.
	// +optional
	Undo *RequestStatus `json:"undo,omitempty"`
}

// UnmatchedResource is an entry of a shard's resources that routes nothing.
type UnmatchedResource struct {
	// Resource is the entry, as resource.group.
	Resource string `json:"resource"`
	// Reason is NotDefined or Aggregated.
	Reason UnmatchedReason `json:"reason"`
	// Message says what to do about it.
	Message string `json:"message"`
}

// UnmatchedReason says why an entry routes nothing.
type UnmatchedReason string

// The reasons.
const (
	UnmatchedNotDefined UnmatchedReason = "NotDefined"
	UnmatchedAggregated UnmatchedReason = "Aggregated"
)

// RequestStatus answers a request that was made through an annotation.
type RequestStatus struct {
	// Request is the annotation's value.
	Request string `json:"request"`
	// Phase is Running, Succeeded or Failed.
	Phase RequestPhase `json:"phase"`
	// Message says what was done, or why not.
	// +optional
	Message string `json:"message,omitempty"`
}

// RequestPhase is how far a request has come.
// +kubebuilder:validation:Enum=Running;Succeeded;Failed
type RequestPhase string

// The phases of a request.
const (
	RequestRunning   RequestPhase = "Running"
	RequestSucceeded RequestPhase = "Succeeded"
	RequestFailed    RequestPhase = "Failed"
)

// ComponentStatus is the state of one part of the plane.
type ComponentStatus struct {
	// Name is the component's name.
	Name string `json:"name"`
	// Ready says that the component serves.
	Ready bool `json:"ready"`
	// Settled says that all its pods are ready and up to date.
	// +optional
	Settled bool `json:"settled,omitempty"`
	// Restart is the latest request to restart it that the operator has taken up.
	// +optional
	Restart string `json:"restart,omitempty"`
	// Reason is ProgressDeadlineExceeded or ReplicaFailure while the component is stuck.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message says what the component waits for, if anything.
	// +optional
	Message string `json:"message,omitempty"`
}
