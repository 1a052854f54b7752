package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// Each prefix and a name make up an annotation that asks for an action. Each new value is a new
// request, and removing the annotation takes nothing back.
const (
	// RestartRequestPrefix and a component's name ask for its pods to be replaced.
	RestartRequestPrefix = "restart.shardplane.io/"
	// UndoRequestPrefix and a shard's name ask for an earlier pod template. The value is the number of
	// its revision, which may be followed by a slash and any text that tells two requests apart.
	UndoRequestPrefix = "undo.shardplane.io/"
)

// UpdateStrategy says which members of a shard the operator restarts for a change.
//
// +kubebuilder:validation:XValidation:rule=`self.type == 'RollingUpdate' || !has(self.rollingUpdate)`,message=`is allowed only when type is RollingUpdate; remove it or change type`,fieldPath=`.rollingUpdate`
type UpdateStrategy struct {
	// Type is RollingUpdate, or OnDelete to leave all restarts to you.
	// +optional
	// +kubebuilder:default=RollingUpdate
	Type UpdateStrategyType `json:"type,omitempty"`

	// RollingUpdate holds some members back.
	// +optional
	RollingUpdate *RollingUpdate `json:"rollingUpdate,omitempty"`
}

// UpdateStrategyType says who restarts a member.
// +kubebuilder:validation:Enum=RollingUpdate;OnDelete
type UpdateStrategyType string

// The update strategies.
const (
	RollingUpdateStrategy UpdateStrategyType = "RollingUpdate"
	OnDeleteStrategy      UpdateStrategyType = "OnDelete"
)

// RollingUpdate holds some members back.
//
// +kubebuilder:validation:XValidation:rule=`has(self.partition)`,message=`is required; give the lowest ordinal to update, or remove rollingUpdate to update all`,fieldPath=`.partition`
// +kubebuilder:validation:XValidation:rule=`!has(self.maxSurge)`,message=`is not possible, because a member's name and volume cannot exist twice; remove it`,fieldPath=`.maxSurge`
type RollingUpdate struct {
	// Partition is the lowest ordinal that the operator restarts. A member below it still takes
	// the newest template when anything else ends its pod.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`self >= 0`,message=`must not be negative; 0 updates every member`
	Partition *int32 `json:"partition,omitempty"`

	// MaxSurge is always refused. It is in the schema so that it is never dropped in silence.
	// +optional
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
}

// RolloutStatus says how far a shard is from its spec.
type RolloutStatus struct {
	// Phase is Complete, Progressing, Held or Stalled.
	Phase RolloutPhase `json:"phase"`
	// Message says what is under way, held back or in the way.
	// +optional
	Message string `json:"message,omitempty"`
}

// RolloutPhase is how a change to a shard stands.
// +kubebuilder:validation:Enum=Complete;Progressing;Held;Stalled
type RolloutPhase string

// The phases of a rollout.
const (
	// RolloutComplete means that every member serves with the shard's newest template.
	RolloutComplete RolloutPhase = "Complete"
	// RolloutProgressing needs nothing of a person.
	RolloutProgressing RolloutPhase = "Progressing"
	// RolloutHeld means that all is done that the update strategy, or a pause, allows.
	RolloutHeld RolloutPhase = "Held"
	// RolloutStalled needs a person.
	RolloutStalled RolloutPhase = "Stalled"
)
