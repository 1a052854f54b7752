package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RecoverRequestPrefix and a shard's name make up the annotation that asks for a shard without a
// quorum to be rebuilt. The value is the member to rebuild it from, RecoverFromNewest or RecoverEmpty.
// It may be followed by a slash and any text that tells two requests apart.
const RecoverRequestPrefix = "recover.shardplane.io/"

// What a request to recover can name in place of a member.
const (
	RecoverFromNewest = "newest"
	RecoverEmpty      = "empty"
)

// Healing says how far the plane's managed shards may go to heal themselves.
type Healing struct {
	// ReplaceAfter is how long a member's node or volume must be gone before the member is replaced
	// and its volume given up. Without it, that is 15 minutes.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]{1,5}(h|m|s)){1,3}$') && duration(self) >= duration('10s')`,message=`must be a duration of at least 10s, such as 15m or 2h`
	ReplaceAfter *metav1.Duration `json:"replaceAfter,omitempty"`

	// OnQuorumLoss says what becomes of a shard on volumes that has lost a majority of its members.
	// With Wait, the default, a person runs `shardplane recover`. Rebuild does the same after
	// replaceAfter, and accepts the loss of the writes that only the lost members had.
	// +optional
	OnQuorumLoss QuorumLossPolicy `json:"onQuorumLoss,omitempty"`
}

// QuorumLossPolicy says who decides to rebuild a shard from a survivor.
// +kubebuilder:validation:Enum=Wait;Rebuild
type QuorumLossPolicy string

// The policies for a lost quorum.
const (
	WaitOnQuorumLoss    QuorumLossPolicy = "Wait"
	RebuildOnQuorumLoss QuorumLossPolicy = "Rebuild"
)

// HealingStatus is a fault of a shard, and what is being done about it.
type HealingStatus struct {
	// Reason names the fault or the cure. Each has a runbook.
	Reason string `json:"reason"`
	// Message names the members concerned, and what a person must do, if anything.
	Message string `json:"message"`
}
