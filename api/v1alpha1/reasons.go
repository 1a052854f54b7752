package v1alpha1

// The reasons that tell a client whether the operator acts on a plane.
const (
	// ReasonPaused is Progressing's while spec.pausedUntil holds.
	ReasonPaused = "Paused"
	// ReasonUnsupportedField is the one reason of a false ValidConfiguration with which the rest of the spec is acted on.
	ReasonUnsupportedField = "UnsupportedField"
	// ReasonMoving is Progressing's while kinds are on their way to other shards, and ReasonMoveBlocked
	// is Degraded's while they cannot get there.
	ReasonMoving      = "Moving"
	ReasonMoveBlocked = "MoveBlocked"
	// ReasonRestoring is Progressing's during a restore, and ReasonRestoreFailed is Degraded's while a new plane's fails.
	ReasonRestoring     = "Restoring"
	ReasonRestoreFailed = "RestoreFailed"
	// ReasonQuiesced is Available's once spec.quiesced has ended every apiserver.
	ReasonQuiesced = "Quiesced"
	// ReasonHibernated is Available's once spec.hibernated has ended every pod.
	ReasonHibernated = "Hibernated"
	// ReasonPublishing is Exposed's while a new address is on its way into the certificate and into cluster-info.
	ReasonPublishing = "Publishing"
	// ReasonRouteUnconfirmed is Exposed's when all is in place, but no controller has said that it serves an Ingress.
	ReasonRouteUnconfirmed = "RouteUnconfirmed"
	// ReasonUpgrading is Progressing's until every part has the spec's version.
	ReasonUpgrading = "Upgrading"
	// These are Degraded's while something must be restored.
	ReasonAwaitingRestore = "AwaitingRestore"
	ReasonRecordLost      = "RecordLost"
	ReasonKeyMaterialLost = "KeyMaterialLost"
)
