// Package resize moves a shard's record towards its spec: the number of members, their volumes and
// the quota. It is pure. A runtime makes the processes match the record, and package rollout
// restarts, replaces and removes members.
//
// A shard grows by one member at a time, and shrinks to its first member. A single member whose
// volume must be replaced gets two companions for that time, so its data is never without a copy.
package resize

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Action is the kind of a Step.
type Action string

// The actions.
const (
	Done Action = ""
	// Wait is for something that comes by itself, and Refuse for a person.
	Wait   Action = "wait"
	Refuse Action = "refuse"

	AddMember     Action = "add a member"
	BeginShrink   Action = "begin to shrink"
	CancelShrink  Action = "stop shrinking"
	EndShrink     Action = "end the shrinking"
	LowerQuota    Action = "lower the quota"
	SwitchStorage Action = "switch the type of storage"
	BackToMemory  Action = "go back to memory for now"
)

// Step is the one change to make to the record next.
type Step struct {
	Action Action
	// Reason says what a Wait or a Refuse is for.
	Reason string
}

// Acts reports whether the step changes the record.
func (s Step) Acts() bool { return s.Action != Done && s.Action != Wait && s.Action != Refuse }

func (s Step) String() string {
	if s.Reason != "" {
		return string(s.Action) + ": " + s.Reason
	}
	return string(s.Action)
}

// Observation is a shard at one moment.
type Observation struct {
	// State has the members that the record gives the shard.
	State etcdcluster.State
	// FirstMustMove is true while the first member, which is the one that stays, needs another volume.
	FirstMustMove bool
	// FirstMustRestart is true while its restart is due and under way, which is best done in company.
	FirstMustRestart bool
	// FirstInMemory and OtherMissing describe pods. Once a StatefulSet has claims, Kubernetes makes
	// no other pod again until the first is on its claim.
	FirstInMemory, OtherMissing bool
	// Leftovers is true while a volume of a member that has left still exists.
	Leftovers bool
}

// Follow gives the record what it can take of the desired shard whatever the members' state.
func Follow(built *record.Shard, desired record.Desired) {
	wanted := record.StorageOf(desired.Shard)
	if built.Phase == record.Founding {
		built.Storage, built.QuotaBytes = wanted, desired.QuotaBytes // it holds no data yet
		return
	}
	if desired.QuotaBytes < built.QuotaBytes {
		return // smaller volumes wait for the smaller quota
	}
	// A size that is meant for another type of storage waits for the switch.
	if built.Storage.Type == wanted.Type {
		built.Storage, built.QuotaBytes = wanted, desired.QuotaBytes
	}
}

// Target is the number of members that the shard needs now.
func Target(built record.Shard, desired record.Desired, firstMustMove bool) int32 {
	if firstMustMove || built.Storage.Type != desired.Storage.Type && !desired.Holds(0) {
		return shard.MaxReplicas
	}
	return desired.Replicas
}

// Next picks the next step.
func Next(built record.Shard, desired record.Desired, observed Observation) Step {
	switch {
	case built.Phase != record.Formed:
		return Step{}
	case built.Shrinking():
		return whileShrinking(observed.State)
	}
	// One that waits or refuses does not hold up those after it.
	var held Step
	for _, step := range []Step{
		quota(built, desired, observed.State),
		storage(built, desired, observed),
		members(built, Target(built, desired, observed.FirstMustMove), observed),
	} {
		if step.Acts() {
			return step
		}
		if step.Action != Done && held.Action != Refuse {
			held = step
		}
	}
	return held
}

func whileShrinking(state etcdcluster.State) Step {
	first := state[0]
	switch {
	case first.Healthy && len(first.Listed) == 1:
		return Step{Action: EndShrink}
	case !first.Healthy && state.Voters() == len(state):
		return Step{Action: CancelShrink} // so that clients get to the other two again
	case !first.Healthy:
		return waitFor(first)
	}
	return Step{Action: Wait, Reason: "its other members are leaving"}
}

func quota(built record.Shard, desired record.Desired, state etcdcluster.State) Step {
	switch {
	case desired.QuotaBytes >= built.QuotaBytes:
		return Step{}
	case !state.Available():
		return Step{Action: Wait, Reason: "its quota is lowered only once its size is known"}
	case !state.Fits(desired.QuotaBytes):
		return Step{Action: Refuse, Reason: fmt.Sprintf("its database would fill a quota of %s, so it keeps %s; defragment it, or raise the quota",
			resource.NewQuantity(desired.QuotaBytes, resource.BinarySI), resource.NewQuantity(built.QuotaBytes, resource.BinarySI))}
	}
	return Step{Action: LowerQuota}
}

// storage switches only among three members, because from then on any member that restarts is empty.
func storage(built record.Shard, desired record.Desired, observed Observation) Step {
	state, toClaims := observed.State, desired.Storage.Type == v1alpha1.PersistentVolume
	switch {
	case built.Storage.Type == v1alpha1.PersistentVolume && observed.FirstInMemory && observed.OtherMissing && state[0].Healthy:
		return Step{Action: BackToMemory} // or the missing one would wait for the first, and the first for it
	case built.Storage.Type == desired.Storage.Type:
		return Step{}
	case built.Replicas < shard.MaxReplicas:
		return Step{} // Target sees to it
	case !toClaims && desired.QuotaBytes < built.QuotaBytes:
		return Step{} // or the shard would keep the size of its claims in memory, with no request to cover it
	case toClaims && !state.Available():
		return Step{Action: SwitchStorage} // claims from before may hold the last copies
	case toClaims && observed.FirstInMemory && desired.Holds(0):
		return Step{}
	case state.AllHealthy(), state.Available() && len(state.Healthy()) > 1 && (!toClaims || !observed.FirstInMemory):
		return Step{Action: SwitchStorage}
	}
	return Step{Action: Wait, Reason: state.Problems()}
}

func members(built record.Shard, target int32, observed Observation) Step {
	first, last := observed.State[0], observed.State[len(observed.State)-1]
	switch {
	case built.Replicas == target:
		return Step{}
	case !first.Healthy:
		return waitFor(first)
	case built.Replicas == 1 && observed.Leftovers:
		return Step{Action: Wait, Reason: "the volumes of its former members are being deleted"}
	case built.Replicas < target && (!last.Answers || last.ClusterID != first.ClusterID):
		// etcd does not let a member join whose list of the others has changed since it was added.
		return waitFor(last)
	case built.Replicas < target:
		return Step{Action: AddMember}
	case observed.FirstMustRestart && first.Voters > 1:
		return Step{Action: Wait, Reason: first.Name + " is restarted before the others leave"}
	}
	return Step{Action: BeginShrink}
}

func waitFor(m etcdcluster.MemberState) Step {
	return Step{Action: Wait, Reason: m.Name + " " + m.Problem}
}

// Take makes the step's change. The record and the desired shard must be those that the step was picked for.
func (s Step) Take(built *record.Shard, desired record.Desired, now time.Time) {
	switch s.Action {
	case AddMember:
		built.Replicas++
	case BeginShrink:
		built.ShrinkingSince = now.UTC().Truncate(time.Millisecond)
	case CancelShrink:
		built.ShrinkingSince = time.Time{}
	case EndShrink:
		built.Replicas, built.ShrinkingSince = 1, time.Time{}
	case LowerQuota:
		built.QuotaBytes = desired.QuotaBytes
	case SwitchStorage:
		built.Storage.Type, built.Storage.Class = desired.Storage.Type, desired.Storage.ClassName
	case BackToMemory:
		built.Storage.Type, built.Storage.Class = v1alpha1.EmptyDir, nil
	case Done, Wait, Refuse:
	}
	Follow(built, desired)
}

// Revive readies the record of a shard in memory of which nothing runs, where empty members would
// wait for each other for ever. hasClaims says that volumes from before its move to memory are left.
func Revive(built *record.Shard, desired record.Desired, hasClaims bool, next record.Incarnation) {
	if hasClaims && !desired.InMemory() {
		built.Storage.Type, built.Storage.Class = desired.Storage.Type, desired.Storage.ClassName
		return
	}
	built.Refound(next, desired.Replicas)
}
