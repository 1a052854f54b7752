package etcdcluster

import (
	"slices"
	"strings"

	"github.com/shardplane/shardplane/internal/plane/record"
)

// MemberState is what one member said.
type MemberState struct {
	Member
	// Answers is true when the member gave its status.
	Answers bool
	// Quorate is true for a voter that has a quorum and has caught up. It is Healthy too, unless a
	// CORRUPT alarm keeps the cluster from taking writes.
	Quorate, Healthy bool
	// Problem completes a sentence about a member that is not healthy; Detail is the error behind it.
	Problem, Detail string

	// Version is etcd's, without the v.
	Version             string
	ID, ClusterID       uint64
	Leader, Learner     bool
	Alarms              []Alarm
	Revision            int64
	Term, AppliedIndex  uint64
	DBSize, DBSizeInUse int64
	// Quota is the one that the member runs with.
	Quota int64

	// Only a quorate member reports these.
	Identity *record.Identity
	Voters   int
	// Awaited names the founders that have never run.
	Awaited []string
	Listed  []Seat
	// LacksCompactionKey is true when keyspace.CompactionKey does not exist.
	LacksCompactionKey bool
}

// HalfFull reports whether the member may soon reach its quota, which no probe would show.
func (m MemberState) HalfFull() bool { return m.DBSize > m.Quota/2 }

// Calm reports whether the member serves, with no alarm and far from its quota.
func (m MemberState) Calm() bool { return m.Healthy && len(m.Alarms) == 0 && !m.HalfFull() }

// Seat is an entry in the cluster's own list of its members.
type Seat struct {
	ID      uint64
	PeerURL string
	Learner bool
}

// State is one observation of every member that a shard should have, in their order.
type State []MemberState

// Member returns the named member's state.
func (s State) Member(name string) MemberState {
	if i := slices.IndexFunc(s, func(m MemberState) bool { return m.Name == name }); i >= 0 {
		return s[i]
	}
	return MemberState{Member: Member{Name: name}}
}

// Healthy returns the healthy members.
func (s State) Healthy() State {
	return slices.DeleteFunc(slices.Clone(s), func(m MemberState) bool { return !m.Healthy })
}

// Quorate returns the members that have a quorum, under a CORRUPT alarm too.
func (s State) Quorate() State {
	return slices.DeleteFunc(slices.Clone(s), func(m MemberState) bool { return !m.Quorate })
}

// Split reports whether the members that answer belong to more than one cluster.
func (s State) Split() bool {
	var seen uint64
	for _, m := range s {
		if m.Answers && seen != 0 && m.ClusterID != seen {
			return true
		}
		if m.Answers {
			seen = m.ClusterID
		}
	}
	return false
}

// Available reports whether the members are one cluster that has a quorum.
func (s State) Available() bool { return len(s.Healthy()) > 0 && !s.Split() }

// AllHealthy reports whether every member is a healthy voter of one cluster, and nobody else votes.
func (s State) AllHealthy() bool {
	return s.Available() && !slices.ContainsFunc(s, func(m MemberState) bool { return !m.Healthy || m.Voters != len(s) })
}

// Voters is the number of members that vote, or zero when no healthy member says.
func (s State) Voters() int {
	for _, m := range s.Healthy() {
		return m.Voters
	}
	return 0
}

// Seat returns the cluster's entry for the named member, if a quorate member lists one.
func (s State) Seat(name string) (Seat, bool) {
	for _, m := range s.Quorate() {
		for _, seat := range m.Listed {
			if seat.PeerURL == s.Member(name).PeerURL {
				return seat, true
			}
		}
	}
	return Seat{}, false
}

// CanSpare reports whether every other member is healthy, and they are a quorum without this one.
// A shard of one has no quorum to protect: its author chose the outage.
func (s State) CanSpare(name string) bool {
	if s.Available() && s.Voters() == 1 && !s.Member(name).Answers {
		return true // the shard is growing, and this one cannot get a vote while it is down
	}
	for _, m := range s {
		if m.Name != name && (!m.Healthy || len(s)-1 <= m.Voters/2) {
			return false
		}
	}
	return !s.Split()
}

// HasCopiesBeside reports whether the shard can do without the named member's data too.
func (s State) HasCopiesBeside(name string) bool { return len(s) > 1 && s.CanSpare(name) }

// Usable is how large a database may be that is given a quota. A tenth stays free for new writes.
func Usable(quota int64) int64 { return quota - quota/10 }

// Fits reports whether every member's database is within what is Usable of a quota.
func (s State) Fits(quota int64) bool {
	return !slices.ContainsFunc(s, func(m MemberState) bool { return m.DBSize > Usable(quota) })
}

// FitsItsQuota is Fits for the quota that each member runs with.
func (s State) FitsItsQuota() bool {
	return !slices.ContainsFunc(s, func(m MemberState) bool { return m.Answers && !(State{m}).Fits(m.Quota) })
}

// Successor returns the healthy follower that is furthest ahead, if there is one.
func (s State) Successor() (best MemberState, found bool) {
	for _, m := range s.Healthy() {
		if !m.Leader && (!found || m.AppliedIndex > best.AppliedIndex) {
			best, found = m, true
		}
	}
	return best, found
}

// Identity returns what the cluster says that it is, or nil when no healthy member says.
func (s State) Identity() *record.Identity {
	for _, m := range s.Healthy() {
		return m.Identity
	}
	return nil
}

// Problems says in a line why the shard is not AllHealthy.
func (s State) Problems() string {
	var problems []string
	for _, m := range s {
		if !m.Healthy {
			problems = append(problems, m.Name+" "+m.Problem)
		}
	}
	switch {
	case s.Split():
		problems = append(problems, "the members belong to different clusters")
	case len(problems) == 0 && !s.AllHealthy():
		problems = append(problems, "the cluster has voting members that are not the shard's")
	}
	return strings.Join(problems, "; ")
}
