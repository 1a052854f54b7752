package controller

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/tend"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/shard"
)

const moveJob = "move"

// holdForMove keeps the servers as they are until the verdict. Above all, the apiservers that the
// mover has dismissed must not be made again before the record hears of the commit.
func (p *pass) holdForMove(plan *component.Plan) *component.Plan {
	if m := p.record.Move; m.In(v1alpha1.MoveSwitching) || m.Undecided() && p.facts.API.Ready > 0 {
		return plan.Holding("the move of kinds to end", kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler)
	}
	return plan
}

// keepMoving runs once the record's objects have been applied. It takes the move's own components out of the facts.
func (p *pass) keepMoving() {
	var trouble string
	p.facts.Components = slices.DeleteFunc(slices.Clone(p.facts.Components), func(c component.Status) bool {
		ofMove := components.OfMove(p.plane, c.Name)
		if ofMove && !c.Settled && p.record.Move.Undecided() {
			trouble = cmp.Or(trouble, c.Message)
		}
		return ofMove
	})
	key := p.key(moveJob)
	if move.Due(p.plane) {
		job := tend.Move{Env: p.env, Plane: p.plane.Under(p.record.Copy()), Generation: p.hcp.Generation, Credentials: p.credentials}
		if p.record.Move == nil {
			job.Unsettled = p.unsettled()
		}
		p.moves.Keep(key, move.Basis(p.record.Record, p.hcp.Generation)+job.Unsettled, job.Advance)
	} else {
		p.moves.Stop(p.hcp.Namespace)
	}
	report, _ := p.moves.Result(key)
	report.Problem = cmp.Or(report.Problem, trouble)
	p.facts.Move = move.Status(p.plane, p.hcp.Generation, report)
}

// halted says why the spec is not acted on until a person acts, if that is so.
func (p *pass) halted() string {
	switch {
	case p.facts.Refused != nil:
		return "the spec was refused"
	case p.facts.PausedUntil != "":
		return "the plane was paused"
	}
	return ""
}

// gated reports whether a spec has a shard that the operator's feature gate does not let it add.
func (p *pass) gated() bool {
	return !p.sharding && slices.ContainsFunc(shard.FromSpec(&p.hcp.Spec), func(s shard.Shard) bool { return p.record.Shard(s.Name) == nil })
}

const gateIsOff = "no shard is added while the operator's EtcdSharding feature gate is off"

// haltMove is for a pass that applies nothing. The mover would otherwise commit with nobody to heal
// the new shards, or stall with nobody to stop the new apiservers.
func (p *pass) haltMove() {
	why, m := p.halted(), p.record.Move
	if m == nil || why == "" {
		p.moves.Stop(p.hcp.Namespace)
		return
	}
	key := p.key(moveJob)
	if m.Undecided() || m.In(v1alpha1.MoveGivingUp) || m.In(v1alpha1.MoveFinishing) && m.Restore {
		job := tend.Move{Env: p.env, Plane: &plane.Plane{Namespace: p.hcp.Namespace, Record: p.record.Copy()}, Credentials: p.store}
		p.moves.Keep(key, p.record.Stage()+why, job.Halt(why))
	} else {
		p.moves.Stop(p.hcp.Namespace)
	}
	if m.Restore {
		return
	}
	report, _ := p.moves.Result(key)
	p.facts.Move = move.UnderWay(p.record.Record, move.Report{Waiting: cmp.Or(report.Waiting, "the rest waits until the spec is acted on")})
}

// waitsForMove reports whether a shard's other changes do. Those of a sick shard do not: a higher
// quota or limit may be its cure, without which the move can get no verdict.
func (p *pass) waitsForMove(report tend.ShardReport) bool {
	return p.record.Move.Undecided() && report.Available && !report.Finding.Fault()
}

// unsettled names a change that must end before a move begins, if there is one.
func (p *pass) unsettled() string {
	switch {
	case p.gated():
		return gateIsOff
	case p.record.Trust.Rotating():
		return "an authority is being rotated"
	}
	for _, s := range p.facts.Shards {
		switch {
		case s.Report.Problem != "":
			return fmt.Sprintf("shard %s is not whole: %s", s.Record.Name, s.Report.Problem)
		case s.Stale || s.Record.Phase != record.Formed || s.Record.Shrinking() || len(s.Backlog.Due) > 0 || s.Report.Resize.Acts() || s.Report.Resize.Action == resize.Wait:
			return "shard " + s.Record.Name + " is changing"
		}
	}
	if !slices.ContainsFunc(p.facts.Components, func(c component.Status) bool { return c.Name == kubebin.APIServer && c.Settled }) {
		return kubebin.APIServer + " is rolling out"
	}
	return ""
}

// announceMove records an Event for each phase that the status has just entered.
func (p *pass) announceMove(before *v1alpha1.MoveStatus) {
	m := p.hcp.Status.Move
	if m == nil || before != nil && before.Phase == m.Phase || m.Phase == v1alpha1.MoveBlocked { // Degraded has that one
		return
	}
	kind := corev1.EventTypeNormal
	if m.Phase == v1alpha1.MoveGivingUp || m.Phase == v1alpha1.MoveGivenUp {
		kind = corev1.EventTypeWarning
	}
	p.event(kind, "Move"+string(m.Phase), status.DescribeMove(m))
}
