package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/shard"
)

const (
	moveJob   = "move"
	gateIsOff = "no shard is added while the operator's EtcdSharding feature gate is off"
	// recheckBlocked is the time between checks of a move that cannot begin, each of which counts objects.
	recheckBlocked = 15 * time.Second
)

type moveTrigger struct {
	subject move.Subject
	// why is what keeps the move from beginning, or from going on.
	why string
}

// keepMoving runs once the runtime has the record, so that no later pass makes again what a step deletes.
func (p *Pass) keepMoving(trouble string) {
	key := p.key(moveJob)
	switch {
	case move.Due(p.plane):
		task := p.moveTask(p.plane.Under(p.Record.Copy()))
		if p.Record.Move == nil {
			task.unsettled = p.unsettled()
		}
		p.moves.Keep(key, moveTrigger{move.Subject{Stage: p.Record.Stage(), SpecGeneration: p.HCP.Generation}, task.unsettled}, task.advance)
	case move.EndsTrail(p.plane) && !p.Record.Hibernated:
		p.moves.Keep(key, moveTrigger{subject: move.Subject{Stage: p.Record.Stage()}}, p.moveTask(p.plane.Under(p.Record.Copy())).endTrail)
	default:
		p.moves.Stop(p.HCP.Namespace)
	}
	report := p.moveReport()
	if p.Record.Move.Undecided() {
		report.Problem = cmp.Or(report.Problem, trouble)
	}
	p.Facts.Move = move.Status(p.plane, p.HCP.Generation, report)
}

func (p *Pass) moveReport() move.Report {
	if report, ok := p.moves.Result(p.key(moveJob)); ok {
		return report
	}
	return move.Report{}
}

// haltMove is for a pass that applies nothing. The mover would otherwise commit with nobody to heal
// the new shards, or stall with nobody to open them.
func (p *Pass) haltMove() {
	why, m := p.halted(), p.Record.Move
	awaited := m.Undecided() || m.In(v1alpha1.MoveGivingUp) || m.In(v1alpha1.MoveFinishing) && !m.Inherited()
	if awaited && why != "" {
		task := p.moveTask(&plane.Plane{Namespace: p.HCP.Namespace, Record: p.Record.Copy()})
		p.moves.Keep(p.key(moveJob), moveTrigger{move.Subject{Stage: p.Record.Stage()}, why}, task.halt(why))
	} else {
		p.moves.Stop(p.HCP.Namespace)
	}
	if m != nil && why != "" && !m.Restore {
		waiting := cmp.Or(p.moveReport().Waiting, "the rest waits until the spec is acted on")
		p.Facts.Move = move.UnderWay(p.Record, move.Report{Waiting: waiting})
	}
}

// awaitsInheritedVerdict reports whether the mover of an earlier release may have switched the apiservers,
// which a pass would undo. A default shard that does not serve may need that pass.
func (p *Pass) awaitsInheritedVerdict() bool {
	m := p.Record.Move
	return m.Inherited() && m.In(v1alpha1.MoveSwitching) && (p.Unseen || len(p.Facts.Shards) > 0 && p.Facts.Shards[0].Report.Available)
}

// dropRouter ends the router that a move has left, if that costs no restart. was is the apiservers' Stamp before this pass.
func (p *Pass) dropRouter(was string, next []record.Workload) (dropped bool) {
	if !p.Record.Moves.Router || move.Due(p.plane) {
		return false
	}
	restarts := slices.ContainsFunc(next, func(w record.Workload) bool { return w.Name == kubebin.APIServer && w.Stamp() != was })
	// Servers that are starting anyway cannot wait for the touch, and would have to start twice.
	restarts = restarts && (!p.Record.Moves.Trail || p.Facts.API.Ready > 0)
	if !restarts && !p.plane.WantsRouter() {
		return false
	}
	p.Record.Moves.Router = false
	p.plane.Routed = p.plane.WantsRouter() || p.Record.Moves.NeedRouter()
	return true
}

// awaitsTouch reports whether the apiservers' restart waits a moment, so that it can take the router away too.
// After a failure it does not, since it may be the cure.
func (p *Pass) awaitsTouch() bool {
	report := p.moveReport()
	return move.EndsTrail(p.plane) && (report.Subject.Stage != p.Record.Stage() || report.Waiting == "")
}

// waitsForMove reports whether a shard's other changes do. Those of a sick shard do not: a higher
// quota or limit may be its cure, without which the move can get no verdict.
func (p *Pass) waitsForMove(report observed.Shard) bool {
	return p.Record.Move.Undecided() && report.Available && !report.Finding.Fault()
}

// gated reports whether the spec has a shard that the feature gate does not let it add.
func (p *Pass) gated() bool {
	isNew := func(s shard.Shard) bool { return p.Record.Shard(s.Name) == nil }
	return p.NoNewShards && slices.ContainsFunc(shard.FromSpec(&p.HCP.Spec), isNew)
}

// unsettled names a change that must end before a move begins, if there is one.
func (p *Pass) unsettled() string {
	switch {
	case p.gated():
		return gateIsOff
	case p.Record.Trust.Rotating():
		return "a CA is being rotated"
	}
	for _, s := range p.Facts.Shards {
		resizing := s.Record.Shrinking() || s.Report.Resize.Acts() || s.Report.Resize.Action == resize.Wait
		switch {
		case s.Report.Problem != "":
			return fmt.Sprintf("shard %s is not whole: %s", s.Record.Name, s.Report.Problem)
		case s.Stale || s.Record.Phase != record.Formed || resizing || len(s.Backlog.Due) > 0:
			return "shard " + s.Record.Name + " is changing"
		}
	}
	if !p.component(kubebin.APIServer).Settled {
		return kubebin.APIServer + " is rolling out"
	}
	return ""
}
