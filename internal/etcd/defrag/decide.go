// Package defrag gives a shard's free pages back to the disk, one member at a time.
//
// A member stops answering while it is defragmented, so a large one is drained first, and callers of
// Run must hold the shard's maintenance lock. Asking for the Next step needs no lock.
package defrag

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// DefaultInterval is the time between checks.
const DefaultInterval = 10 * time.Minute

// DefaultThresholds are HyperShift's.
var DefaultThresholds = Thresholds{MinBytes: 100 << 20, MinFreePercent: 45}

// LogSegment is what etcd's log may allocate at any time. A volume with less room is full.
const LogSegment = 64 << 20

// briefCopy is what a slow disk copies in well under a second.
const briefCopy = 32 << 20

// Thresholds say when a member is worth the pause. The zero value takes every member.
type Thresholds struct {
	MinBytes       int64
	MinFreePercent int
}

// Due reports whether m is over both thresholds.
func (t Thresholds) Due(m etcdcluster.MemberState) bool {
	return m.Answers && m.DBSize >= t.MinBytes && max(0, m.DBSize-m.DBSizeInUse)*100 >= m.DBSize*int64(t.MinFreePercent)
}

// Action is the kind of a Step.
type Action string

// The actions. Unhealthy and NoRoom leave members that are due as they are.
const (
	Done       Action = "Done"
	Unhealthy  Action = "Unhealthy"
	NoRoom     Action = "NoRoom"
	MoveLeader Action = "MoveLeader"
	Defragment Action = "Defragment"
)

// Step is the one thing to do next.
type Step struct {
	Action Action
	// Member is the one to defragment, or the leader that first hands over to Successor.
	Member, Successor etcdcluster.MemberState
	// Drain is true when the member's clients must go to the others before it is defragmented.
	Drain bool
	// Reason explains Unhealthy and NoRoom.
	Reason string
}

// Acts reports whether the step disturbs a member, and so needs the lock.
func (s Step) Acts() bool { return s.Action == MoveLeader || s.Action == Defragment }

// observed is all that a decision rests on.
type observed struct {
	state etcdcluster.State
	due   []etcdcluster.MemberState
	// room is the free space on each due member's volume, in bytes, by name.
	room map[string]int64
}

func next(o observed) Step {
	if len(o.due) == 0 {
		return Step{Action: Done}
	}
	if !o.state.AllHealthy() {
		return Step{Action: Unhealthy, Reason: o.state.Problems()}
	}
	fits := slices.DeleteFunc(slices.Clone(o.due), func(m etcdcluster.MemberState) bool { return o.room[m.Name] < roomNeeded(m) })
	// A member whose volume is full may end at any time, and then no other can be spared.
	full := slices.IndexFunc(o.due, func(m etcdcluster.MemberState) bool { return o.room[m.Name] < LogSegment })
	if len(fits) == 0 || full >= 0 {
		m := o.due[max(0, full)]
		return Step{Action: NoRoom, Member: m, Reason: fmt.Sprintf(
			"the volume of %s has no room for a copy of its %s of live data; free space on it or enlarge it", m.Name, size(m.DBSizeInUse))}
	}
	if i := slices.IndexFunc(fits, func(m etcdcluster.MemberState) bool { return !m.Leader }); i >= 0 {
		return Step{Action: Defragment, Member: fits[i], Drain: needsDrain(o.state, fits[i])}
	}
	if successor, found := o.state.Successor(); found {
		return Step{Action: MoveLeader, Member: fits[0], Successor: successor}
	}
	return Step{Action: Defragment, Member: fits[0]}
}

// needsDrain is false for a full shard, which takes no writes until all its members are done.
func needsDrain(state etcdcluster.State, m etcdcluster.MemberState) bool {
	// Deleting the old file takes time too, though far less for each byte.
	return m.DBSizeInUse+m.DBSize/16 > briefCopy && !state.NoSpace()
}

func roomNeeded(m etcdcluster.MemberState) int64 {
	return m.DBSizeInUse + m.DBSizeInUse/10 + LogSegment
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }
