package record

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Replacement is a member that is being given up. It lasts until all members are healthy again.
type Replacement struct {
	Member string `json:"member"`
	// ID is the one that is to be removed, so that the member's successor never is.
	ID uint64 `json:"id,string"`
	// Because completes a sentence about the member.
	Because string `json:"because"`
	// Stranded is true when its node or volume is gone. A fleet has only so many of those at once.
	Stranded bool      `json:"stranded,omitempty"`
	Since    time.Time `json:"since"`
}

// Rebuild is the way of a shard to a new incarnation, through Halted and Rebuilding.
type Rebuild struct {
	Cause RebuildCause `json:"cause"`
	Since time.Time    `json:"since"`
	// From is the member whose data is wanted, v1alpha1.RecoverFromNewest or v1alpha1.RecoverEmpty.
	From string `json:"from"`
	// Discard is the member whose volume is given up, when no other is in reach to start the shard empty on.
	Discard string `json:"discard,omitempty"`
	// Corrupt is true when a quorum is no reason to call it off.
	Corrupt bool  `json:"corrupt,omitempty"`
	Order   Order `json:"order,omitzero"`
}

// Accepted reports whether a person or the plane's policy has agreed to what the rebuild may lose.
func (r Rebuild) Accepted() bool { return r.Cause == Requested || r.Cause == QuorumLost }

// RebuildCause says who wanted a rebuild.
type RebuildCause string

// The causes.
const (
	Requested  RebuildCause = "Requested"
	QuorumLost RebuildCause = "QuorumLost"
	// Restored is for volumes that come, or can only come, from a backup.
	Restored RebuildCause = "Restored"
	// Interrupted is for a rebuild whose volumes went out of reach. Nobody has agreed to do without them.
	Interrupted RebuildCause = "Interrupted"
)

// Order tells one waiting member to found an incarnation.
type Order struct {
	Founder string `json:"founder"`
	// Ticket names one wait of the founder, so that no order is carried out twice.
	Ticket string `json:"ticket"`
	// Source is the member whose data it begins with, if any, and Revision how far that had come.
	Source      string      `json:"source,omitempty"`
	Revision    int64       `json:"revision,omitempty"`
	Incarnation Incarnation `json:"incarnation"`
}

// RecoverRequest returns the value of an annotation that asks for a rebuild. It is short enough for an
// answer to repeat it.
func RecoverRequest(from string, now time.Time) string {
	return Request(from + "/" + now.UTC().Format(time.RFC3339Nano))
}

// Halt begins a rebuild. Whatever change of members was under way is over.
func (s *Shard) Halt(cause RebuildCause, from string, now time.Time) {
	s.Phase, s.Rebuild = Halted, Rebuild{Cause: cause, From: from, Since: now.UTC().Truncate(time.Second)}
	s.Replacing, s.ShrinkingSince = Replacement{}, time.Time{}
	if s.Replicas == 2 {
		s.Replicas = 3 // a learner gets its vote only in company
	}
}

// Refound has a shard of which nothing runs, and whose data is gone, be founded anew.
func (s *Shard) Refound(next Incarnation, replicas int32) {
	s.Phase, s.Incarnation = Founding, next
	s.Replicas, s.ShrinkingSince = replicas, time.Time{}
	s.Replacing, s.Rebuild = Replacement{}, Rebuild{}
	if s.Recover.Phase == v1alpha1.RequestRunning {
		s.Recover.Phase, s.Recover.Message = v1alpha1.RequestSucceeded, "it started again empty"
	}
}

// Equal reports whether two records of a shard would be stored alike.
func (s Shard) Equal(other Shard) bool {
	a, errA := json.Marshal(s)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// Copy returns a record that no later change to r reaches.
func (r *Record) Copy() *Record {
	c := *r
	c.Shards, c.Workloads = slices.Clone(r.Shards), slices.Clone(r.Workloads)
	c.Trust.Rotations = slices.Clone(r.Trust.Rotations)
	if r.Move != nil {
		c.Move = new(*r.Move)
		c.Move.Standby = slices.Clone(r.Move.Standby)
	}
	if r.Restore != nil {
		c.Restore = new(*r.Restore)
	}
	return &c
}

// RestoredInto reports whether the record is a copy of one that lived in another ConfigMap.
func (r *Record) RestoredInto(uid string) bool { return r.Home != "" && r.Home != uid }
