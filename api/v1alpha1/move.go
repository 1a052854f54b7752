package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EtcdMoves says how kinds are moved when an edit gives them another shard.
type EtcdMoves struct {
	// BytesPerSecond limits the snapshot and the comparison, to at least 1Ki. A snapshot is drawn out for at
	// most a minute, and changes are never held back. Without it there is no limit.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`(type(self) == int || (!self.matches('[eE].{4}') && isQuantity(self))) && !(type(self) == int ? quantity('0').add(int(self)) : quantity(self)).isLessThan(quantity('1Ki')) && (type(self) == int ? quantity('0').add(int(self)) : quantity(self)).isLessThan(quantity('1Ei'))`,message=`must be a quantity from 1Ki to below 1Ei, such as 10Mi`
	BytesPerSecond *resource.Quantity `json:"bytesPerSecond,omitempty"`
}

// MoveStatus describes the move of kinds between shards that is wanted, under way, or ended last.
type MoveStatus struct {
	// Phase is how far it has come.
	Phase MovePhase `json:"phase"`

	// Message says what it does or waits for, or why it was given up.
	// +optional
	Message string `json:"message,omitempty"`

	// Transfers say what goes where.
	// +listType=atomic
	// +optional
	Transfers []Transfer `json:"transfers,omitempty"`

	// StartTime is when it passed its check.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// EstimatedEndTime is when it should end, at the rate of the plane's earlier moves.
	// +optional
	EstimatedEndTime *metav1.Time `json:"estimatedEndTime,omitempty"`

	// EndTime is when the last of what it left behind was gone.
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`

	// KeysCopied is the number of keys that the comparison has passed.
	// +optional
	KeysCopied int64 `json:"keysCopied,omitempty"`

	// KeysTotal is the number that it expects.
	// +optional
	KeysTotal int64 `json:"keysTotal,omitempty"`

	// LagRevisions is the number of revisions by which the copy is behind its sources.
	// +optional
	LagRevisions int64 `json:"lagRevisions,omitempty"`

	// PauseDuration is the time from the fence until the destinations were open.
	// +optional
	PauseDuration *metav1.Duration `json:"pauseDuration,omitempty"`
}

// Transfer is the part of a move between two shards. They have one name when a shard gains a kind,
// because it then starts anew with all its kinds.
type Transfer struct {
	// From is the shard that has the kinds.
	From string `json:"from"`

	// To is the shard that gets them.
	To string `json:"to"`

	// Resources are the kinds, as resource.group. None stands for all that stay in the default shard.
	// +listType=atomic
	// +optional
	Resources []string `json:"resources,omitempty"`
}

// MovePhase is how far a move has come.
// +kubebuilder:validation:Enum=Waiting;Blocked;Preparing;Copying;Switching;Finishing;GivingUp;Retiring;Succeeded;GivenUp
type MovePhase string

// The phases of a move.
const (
	// MoveWaiting is for something that comes by itself.
	MoveWaiting MovePhase = "Waiting"
	// MoveBlocked means that the check has failed, or that the last attempt has.
	MoveBlocked MovePhase = "Blocked"
	// MovePreparing founds the destinations from snapshots of the sources.
	MovePreparing MovePhase = "Preparing"
	// MoveCopying follows the sources, and compares both sides.
	MoveCopying MovePhase = "Copying"
	// MoveSwitching has the pause and the commit.
	MoveSwitching MovePhase = "Switching"
	// MoveFinishing deletes the sources' copies once the routers have left them.
	MoveFinishing MovePhase = "Finishing"
	// MoveGivingUp leaves the sources as they were.
	MoveGivingUp MovePhase = "GivingUp"
	// MoveRetiring deletes the etcd clusters that hold no kind any more.
	MoveRetiring MovePhase = "Retiring"
	// MoveSucceeded means that the kinds are in their new shards.
	MoveSucceeded MovePhase = "Succeeded"
	// MoveGivenUp means that they are where they were, as the spec now wants.
	MoveGivenUp MovePhase = "GivenUp"
)
