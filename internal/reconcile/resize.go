package reconcile

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// resize moves one shard's record towards its spec.
func (p *Pass) resize(name string, report observed.Shard) {
	built, desired := p.Record.Shard(name), p.plane.Desired(name)
	if !desired.Managed() || p.waitsForMove(report) {
		return
	}
	if step := report.Resize; step.Acts() && p.fresh(report, *built) {
		step.Take(built, desired, p.Now)
		p.Tell(Notice{corev1.EventTypeNormal, "Reshaping", fmt.Sprintf("shard %s: %s", name, describe(step, *built))})
	}
	resize.Follow(built, desired)
	raiseEtcdVersion(p.Record, p.plane.EtcdVersion(), report.Version)
}

var unapplied = resize.Step{Action: resize.Wait, Reason: "the change is being taken up"}

func (t shardTask) nextResize(members observed.Members, state etcdcluster.State, stuck bool) resize.Step {
	if !t.subject.Applied || !members.Current {
		return unapplied // what the members lack is known only once the runtime has the spec
	}
	first := t.processes(members)[0]
	return resize.Next(t.built, *t.desired, resize.Observation{
		State:            state,
		FirstMustMove:    t.firstMustMove(members),
		FirstMustRestart: (first.Due() || first.InTransit || first.Unready) && !stuck,
		FirstInMemory:    members.List[0].Ephemeral,
		OtherMissing:     observed.Missing(members.List[1:]),
		Leftovers:        members.Leftovers,
	})
}

// firstMustMove reports whether the first member is not yet on the kind of volume that it is to have.
func (t shardTask) firstMustMove(members observed.Members) bool {
	first := members.List[0]
	return first.Misplaced || first.Doomed || first.MustReplace && !t.shard.Holds(0)
}

// wantedMembers is how many the shard needs now. It needs the spec.
func (t shardTask) wantedMembers(members observed.Members) int32 {
	return resize.Target(t.built, *t.desired, t.firstMustMove(members))
}

// change says what is happening to the shard's members, volumes or quota, if anything.
func (t shardTask) change(members observed.Members) string {
	if t.desired == nil {
		return ""
	}
	have, wanted := t.built.Replicas, t.wantedMembers(members)
	switch {
	case t.built.Shrinking() || have > wanted:
		return "it shrinks to one member"
	case have < wanted && wanted > t.desired.Replicas:
		return "it gets two more members while its data moves"
	case have < wanted:
		return "it grows to three members"
	case misplaced(members) || t.built.Storage.Type != t.desired.Storage.Type:
		return "it moves to storage of type " + string(t.desired.Storage.Type)
	case t.built.QuotaBytes > t.desired.QuotaBytes:
		return "its quota is being lowered"
	}
	return ""
}

func describe(step resize.Step, after record.Shard) string {
	members := after.Built().Widest().MemberNames()
	switch step.Action {
	case resize.AddMember:
		return members[after.Replicas-1] + " joins as a learner"
	case resize.BeginShrink:
		return "all members but " + members[0] + " leave"
	case resize.CancelShrink:
		return "its members stay for now, because " + members[0] + " does not serve"
	case resize.EndShrink:
		return members[0] + " is its only member"
	case resize.SwitchStorage:
		return "its members move to storage of type " + string(after.Storage.Type)
	case resize.BackToMemory:
		return "it stays in memory until every member is back"
	default:
		return "its database fits the lower quota"
	}
}

// raiseEtcdVersion closes the way back once a member runs a newer etcd, which may change the data's format.
func raiseEtcdVersion(rec *record.Record, wanted, running string) {
	floor, floorErr := version.ParseSemantic(rec.EtcdVersion)
	reached, err := version.ParseSemantic(running)
	if floorErr != nil || err != nil {
		return
	}
	// An image of the user's may hold a newer etcd than the spec names.
	if limit := version.MustParseSemantic(wanted); limit.LessThan(reached) {
		reached = limit
	}
	if floor.LessThan(reached) {
		rec.EtcdVersion = "v" + reached.String()
	}
}

func misplaced(members observed.Members) bool {
	return slices.ContainsFunc(members.List, func(m observed.Member) bool { return m.Misplaced })
}
