// Package conditions turns what one pass found into a plane's status. It is pure, and it is the only
// place where conditions are decided.
package conditions

import (
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/reconcile/waves"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful"
)

// Problem is a reason for programs and a message that tells people what to do.
type Problem struct{ Reason, Message string }

// The reasons of the problems that a pass itself can meet.
const (
	ReasonNamespaceTaken  = "NamespaceTaken"
	ReasonRetainedData    = "RetainedData"
	ReasonRecordLost      = v1alpha1.ReasonRecordLost
	ReasonAwaitingRestore = v1alpha1.ReasonAwaitingRestore
	ReasonInvalidSpec     = "InvalidSpec"
	ReasonKeyMaterialLost = v1alpha1.ReasonKeyMaterialLost
	ReasonReconcileError  = "ReconcileFailed"
	// ReasonStopped and ReasonSupervisorGone are for a local plane.
	ReasonStopped        = "Stopped"
	ReasonSupervisorGone = "SupervisorGone"
)

// The reasons that callers act on.
const (
	ReasonChangeBlocked        = "ChangeBlocked"
	ReasonWrongData            = "WrongData"
	ReasonShardUnavailable     = "ShardUnavailable"
	ReasonMemberUnhealthy      = "MemberUnhealthy"
	ReasonNoQuorum             = "EtcdWaitingForQuorum"
	ReasonNotLeading           = "ControllersNotLeading"
	ReasonAwaitingConfirmation = "AwaitingConfirmation"
	ReasonRotating             = "RotatingAuthorities"
)

// Facts are what one pass found.
type Facts struct {
	// Refused is why the spec is not acted on. A plane that runs is still looked at.
	Refused *Problem
	// Unsupported are the fields that the plane runs without.
	Unsupported field.ErrorList
	// Failed is why a part of the spec could not be applied.
	Failed *Problem
	// PausedUntil is the spec's value while it holds.
	PausedUntil string
	Deleting    bool
	// Offline is why nothing reconciles a local plane.
	Offline *Problem
	// Nodeless is true for a plane of processes, of which it makes no sense to ask what node it can lose.
	Nodeless bool

	// Record is nil when the namespace holds no data that is known to be this plane's.
	Record       *record.Record
	Shards       []Shard
	API          API
	Certificates Certificates
	Move         *v1alpha1.MoveStatus
	Restore      Restore
	Backups      Backups
	Exposure     Exposure
	// Encryption is nil in a pass that did not get as far, and Hibernation unless the plane is on its way to sleep or back.
	Encryption  *v1alpha1.EncryptionStatus
	Hibernation *Hibernation
	// RewriteRefused is true when the hosted API keeps refusing to store a Secret again.
	RewriteRefused bool
	// UpgradeWaiting says what a person must do for the upgrade to go on.
	UpgradeWaiting string
	// Wave is the answer to a plane that keeps pod templates that the operator would replace.
	Wave waves.Answer
	// AddOns is nil in a pass that has not looked at the ControlPlaneAddOns.
	AddOns *[]v1alpha1.PlaneAddOnStatus
	// Quiesced is true when the objects that were applied have no apiserver.
	Quiesced bool
	// Components is nil when nothing was applied.
	Components []component.Status
}

// Shard is what is known of one shard. An unmanaged one has only its Record and its Report's
// Available and Problem.
type Shard struct {
	Record   record.Shard
	Workload record.Workload
	Report   observed.Shard
	// Stale is true when the Report is from before the latest change to the shard.
	Stale   bool
	Status  stateful.Status
	Backlog observed.Backlog
	Delay   observed.Delay
	Healing observed.Healing
	// Objects says what the engine finds amiss with its objects.
	Objects string
	// SmallestVolume is in bytes, and zero when no claim is bound.
	SmallestVolume int64
	Defrag         *v1alpha1.RequestStatus
}

// API is what is known of the apiservers.
type API struct {
	Ready   int32
	Servers v1alpha1.APIServersStatus
	// Left counts those that may serve, those that are ending too.
	Left int
	// Trouble says why one of them cannot run.
	Trouble string
	Report  observed.API
	// Stale is true when the Report is from before the latest change to the apiservers or the controllers.
	Stale bool
	// Digest is what the Report's Hosted has once it is up to date, and Returned what its Reconnected has.
	Digest   string
	Returned time.Time
}

func (s Shard) managed() bool { return len(s.Record.Endpoints) == 0 }

func (s Shard) available() bool { return s.Report.Available && s.Record.Phase == record.Formed }

// Complete reports whether every part of the plane is in place now.
func (f Facts) Complete() bool { return f.Components != nil && firstStart(f) == nil }

func (f Facts) completed() bool { return f.Record != nil && f.Record.Completed }
