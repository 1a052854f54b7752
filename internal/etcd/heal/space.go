package heal

import (
	"cmp"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// warnPercent is the share of its quota from which a shard is warned of.
const warnPercent = 80

// noSpace lets a shard take writes again once its database fits the quota that each member runs with.
func noSpace(s Observation) *Step {
	alarms := s.State.Alarms(pb.AlarmType_NOSPACE)
	reclaiming := findingf(ReclaimingSpace, "it reached its quota and refuses writes until its history is compacted and its members are defragmented")
	switch {
	case len(alarms) == 0:
		return nil
	case s.State.FitsItsQuota():
		return &Step{Action: Disarm, Alarms: alarms, Finding: reclaiming, News: findingf(SpaceReclaimed, "its database fits its quota, and it takes writes again")}
	case !s.State.AllHealthy():
		return say(findingf(QuotaExceeded, "it reached its quota and refuses writes, and is not defragmented while %s", s.State.Problems()))
	case s.Reclaimed:
		return say(findingf(QuotaExceeded, "it refuses writes at its quota of %s: %s; raise its quota, or delete objects", s.quota(), s.Largest))
	}
	return &Step{Action: Reclaim, Finding: reclaiming}
}

func almostFull(s Observation) *Step {
	if !slices.ContainsFunc(s.State, func(m etcdcluster.MemberState) bool { return m.Quota > 0 && m.DBSize*100 >= m.Quota*warnPercent }) {
		return nil
	}
	return say(findingf(QuotaAlmostFull, "its database is above %d%% of its quota of %s; defragment it, or raise the quota", warnPercent, s.quota()))
}

func (s Observation) quota() *resource.Quantity {
	lowest := slices.MinFunc(s.State.Quorate(), func(a, b etcdcluster.MemberState) int { return cmp.Compare(a.Quota, b.Quota) })
	return resource.NewQuantity(lowest.Quota, resource.BinarySI)
}

// fullDisk only reports. A new copy of the data would not fit either.
func fullDisk(s Observation) *Step {
	full := s.members().where(Member.DiskFull)
	if len(full) == 0 {
		return nil
	}
	return say(findingf(DiskFull, "%s; enlarge the shard's volumes, or free space on them",
		full.describe(func(Member) string { return "has no room left on its volume" })))
}
