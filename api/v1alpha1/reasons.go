package v1alpha1

// The reasons that tell a client whether the operator acts on a plane.
const (
	// ReasonPaused is Progressing's while spec.pausedUntil holds.
	ReasonPaused = "Paused"
	// ReasonUnsupportedField is the one reason of a false ValidConfiguration with which the rest of the spec is acted on.
	ReasonUnsupportedField = "UnsupportedField"
	// These are Degraded's while something must be restored.
	ReasonAwaitingRestore = "AwaitingRestore"
	ReasonRecordLost      = "RecordLost"
	ReasonKeysLost        = "KeyMaterialLost"
)
