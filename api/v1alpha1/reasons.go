package v1alpha1

// The reasons that tell a client whether the operator acts on a plane.
const (
	// ReasonPaused is Progressing's while spec.pausedUntil holds.
	ReasonPaused = "Paused"
	// ReasonUnsupportedField is the one reason of a false ValidConfiguration with which the rest of the spec is acted on.
	ReasonUnsupportedField = "UnsupportedField"
	// ReasonRecordLost and ReasonKeysLost are Degraded's while a person must restore something.
	ReasonRecordLost = "RecordLost"
	ReasonKeysLost   = "KeyMaterialLost"
)
