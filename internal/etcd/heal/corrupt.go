package heal

import (
	"maps"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// newFor is how long after its start a member is worth a comparison. etcd's own check covers the
// others at each compaction, and a new operator must not hash a whole fleet.
const newFor = 10 * time.Minute

// corruption replaces the member whose data differs from that of the other two.
func corruption(s Observation) *Step {
	alarms, quorate := s.State.Alarms(pb.AlarmType_CORRUPT), s.State.Quorate()
	blamed := s.members().where(func(m Member) bool {
		seat, seated := s.State.Seat(m.Name)
		return seated && slices.ContainsFunc(alarms, func(a etcdcluster.Alarm) bool { return a.Member == seat.ID })
	})
	switch {
	case len(alarms) == 0 && !s.differ() || s.State.Split():
		return nil
	case !s.Compared && len(quorate) > 1:
		return &Step{Action: Compare, Finding: findingf(ReplacingMember, "it has a CORRUPT alarm, so its members' data is being compared")}
	}
	// The hashes have the last word, because they are of now.
	if odd := s.members().where(s.outvoted); len(odd) == 1 {
		if !s.canSpare(odd[0].Name) {
			return say(findingf(ReplacingMember, "%s has other data than the other two, and is replaced once the shard can spare it", odd[0].Name))
		}
		return s.replace(odd[0], "has other data than the other two", false)
	}
	anonymous := slices.ContainsFunc(alarms, func(a etcdcluster.Alarm) bool { return a.Member == 0 })
	switch {
	case s.differ():
	case len(blamed) == 1 && s.canSpare(blamed[0].Name):
		return s.replace(blamed[0], "has a CORRUPT alarm", false)
	case len(blamed) == 0 && !anonymous, len(s.Hashes) > 1 && len(s.Hashes) == quorate[0].Voters:
		return &Step{Action: Disarm, Alarms: alarms, Finding: s.replacing()}
	case s.Hashes == nil && len(quorate) > 1:
		return say(findingf(ReplacingMember, "it has a CORRUPT alarm, and its members' data could not be compared yet"))
	}
	if s.inMemory() {
		step := s.halt(record.QuorumLost, v1alpha1.RecoverEmpty, "its data is corrupt")
		step.Record.Rebuild.Corrupt = true
		return step
	}
	return say(findingf(DataCorrupt, "its data is corrupt, and no two members agree on a sound copy; bring back any member that is away, "+
		"or pick the one to trust with %s", s.recover("--from", "MEMBER")))
}

func (s Observation) differ() bool {
	return len(slices.Compact(slices.Sorted(maps.Values(s.Hashes)))) > 1
}

// outvoted reports whether two others agree on another hash than the member's.
func (s Observation) outvoted(m Member) bool {
	others := maps.Clone(s.Hashes)
	delete(others, m.Name)
	votes := slices.Sorted(maps.Values(others))
	own, hashed := s.Hashes[m.Name]
	return hashed && len(votes) == 2 && votes[0] == votes[1] && votes[0] != own
}

// compareNewcomers checks a member that has started on data which anything may have happened to.
func compareNewcomers(s Observation) *Step {
	if s.Compared || s.Founders || len(s.State) < 3 || !s.State.AllHealthy() || s.youngest() < s.Policy.Settle || s.youngest() > newFor {
		return nil
	}
	return &Step{Action: Compare}
}

// AwaitsComparison reports whether time alone may make a comparison due.
func (s Observation) AwaitsComparison() bool {
	return len(s.State) >= 3 && !s.Founders && s.Hashes == nil && s.youngest() <= newFor
}

// youngest is the age of the member that started last.
func (s Observation) youngest() time.Duration {
	return s.Now.Sub(slices.MaxFunc(s.Processes, func(a, b Process) int { return a.Since.Compare(b.Since) }).Since)
}
