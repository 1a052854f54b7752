package controller

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/control-plane-operator/internal/tend"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// reshape moves one shard's record towards its spec.
func (p *pass) reshape(name string, report tend.ShardReport) {
	built, desired := p.record.Shard(name), p.plane.Desired(name)
	if !desired.Managed() || p.waitsForMove(report) {
		return
	}
	if step := report.Resize; step.Acts() && p.fresh(report, *built) {
		step.Take(built, desired, p.now)
		p.notices = append(p.notices, notice{corev1.EventTypeNormal, "Reshaping", fmt.Sprintf("shard %s: %s", name, describe(step, *built))})
	}
	resize.Follow(built, desired)
	raiseEtcdVersion(p.record.Record, p.plane.EtcdVersion(), report.Version)
}

// basis identifies all that a step of package resize is picked for, so that none is taken on a look
// from before a change.
func (p *pass) basis(built record.Shard) string {
	return fmt.Sprint(built.ShapeKey(), p.hcp.Generation, p.applied())
}

// fresh reports whether a look was taken at the shard as it is now meant to be.
func (p *pass) fresh(report tend.ShardReport, built record.Shard) bool {
	return report.Basis == p.basis(built) && report.Template == p.record.Workload(built.Built().Names().Workload).Stamp()
}

// applied reports whether an earlier pass has built the objects from this spec.
func (p *pass) applied() bool {
	return p.plane != nil && p.record.Owner.Generation == p.hcp.Generation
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
