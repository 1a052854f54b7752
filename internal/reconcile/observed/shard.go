package observed

import (
	"time"

	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Shard is what an observation of a shard found. It holds nothing that changes in a healthy shard.
type Shard struct {
	// Available means a quorum of the right cluster; AllHealthy, that every member is part of it.
	Available, AllHealthy bool
	Healthy               int32
	// Problem says why not all members are healthy, and Since when that has been so.
	Problem string
	Since   time.Time
	// MissingSince is when a member began to have no instance of the present template.
	MissingSince time.Time
	// Starting is true while new instances explain the Problem.
	Starting bool
	// Outage is true while a shard that has been founded does not serve. Returned is when the last one ended.
	Outage   bool
	Returned time.Time
	// WrongData is true when the members serve another shard's or another plane's data.
	WrongData bool
	// SharedNode names a node whose loss would cost the shard its quorum.
	SharedNode  string
	Incarnation record.Incarnation
	// Version is the newest etcd among the members.
	Version string
	// Good is the template on which every member is healthy, if there is one.
	Good string
	// Stuck is the newest template, if a member has not come back on it.
	Stuck string
	// Finding is the shard's fault, and Full marks the members whose volumes have no room.
	Finding heal.Finding
	Full    [shard.MaxReplicas]bool
	// Due counts the observations that have found a step of healing. The job that takes it shares the Healer.
	Due    int
	Healer *heal.Healer
	// Resize is the next step towards the spec. It holds only for the Subject, and for the runtime's Stamp.
	Resize  resize.Step
	Subject Subject
	Stamp   string
}

// Subject is all that a step of package resize is picked for, so that none is taken on an observation
// from before a change.
type Subject struct {
	Shape          record.Shape
	SpecGeneration int64
	// Applied is true once the runtime has been given that spec.
	Applied bool
}

// Backlog is what is left to do until a shard's members are as the spec wants them.
type Backlog struct {
	// Change says what is happening to its members, volumes or quota, if anything.
	Change string
	// Due are to be restarted or replaced, and Held are kept from that by the update strategy.
	Due, Held []string
	// InTransit is true while a member is stopping, or has no instance.
	InTransit bool
	// Misplaced is true while a member runs on another type of storage than the record has.
	Misplaced bool
	// Tidying is true while volumes that no member uses are yet to be deleted.
	Tidying bool
	// Expanding is true while a volume grows in place.
	Expanding bool
	// StorageHeld is true when the update strategy keeps a single member from another type of storage.
	StorageHeld bool
}

// Delay says why a rollout is not moving.
type Delay struct {
	Reason string
	// NeedsPerson is true when waiting will not help.
	NeedsPerson bool
}

// Healing is the outcome of the steps of healing so far.
type Healing struct {
	// Steps counts those taken, so that each round that took one is followed by an observation.
	Steps int
	// Failure is why the last could not be taken.
	Failure string
}
