package move

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Status describes the move that a plane has, needs or had last, if any. It is pure.
func Status(p *plane.Plane, specGeneration int64, report Report) *v1alpha1.MoveStatus {
	rec := p.Record
	if report.Subject != (Subject{rec.Stage(), specGeneration}) {
		report = Report{}
	}
	if !Due(p) || rec.Restore.InPlace() {
		return rec.Moves.Last
	}
	if rec.Move != nil {
		status := UnderWay(rec, report)
		if m := rec.Move; m.Live() && m.Failure == "" && p.MoveRate() == 0 {
			status.EstimatedEndTime = new(metav1.NewTime(m.Began.Add(estimate(rec.Moves.Pace, m.Work, p.Local))).Rfc3339Copy())
		}
		return status
	}
	status := &v1alpha1.MoveStatus{Phase: v1alpha1.MoveBlocked, Message: report.Blocked, Transfers: describeAll(transfers(propose(p, time.Time{}).Record))}
	switch retry := retryAt(rec.Moves, specGeneration); {
	case report.Blocked != "":
	case !retry.IsZero() && report.Waiting == "":
		status.Message = fmt.Sprintf("it was given up, because %s; nothing was lost, and it is tried again at %s or at the next edit",
			rec.Moves.Last.Message, retry.UTC().Format(time.RFC3339))
	default:
		status.Phase, status.Message = v1alpha1.MoveWaiting, cmp.Or(report.Waiting, "it is being checked")
	}
	return status
}

var doing = map[v1alpha1.MovePhase]string{
	v1alpha1.MovePreparing: "the new etcd members are starting from a snapshot",
	v1alpha1.MoveCopying:   "the copy is being followed and compared",
	v1alpha1.MoveSwitching: "the routers are switching",
	v1alpha1.MoveFinishing: "the new shards serve, and the old copies are being deleted",
	v1alpha1.MoveGivingUp:  "it is being given up",
	v1alpha1.MoveRetiring:  "what is no longer used is being deleted",
}

// UnderWay describes the move that a record has.
func UnderWay(rec *record.Record, report Report) *v1alpha1.MoveStatus {
	m := rec.Move
	status := &v1alpha1.MoveStatus{
		Phase: m.Phase, Message: doing[m.Phase], Transfers: describeAll(transfers(rec)), StartTime: new(metav1.NewTime(m.Began)),
		KeysCopied: report.Keys, KeysTotal: max(m.Keys, report.Keys), LagRevisions: report.Lag,
	}
	if m.Committed || m.In(v1alpha1.MoveSwitching) {
		status.KeysCopied = cmp.Or(report.Keys, m.Keys)
		status.KeysTotal = status.KeysCopied
	}
	if m.Pause > 0 {
		status.PauseDuration = &metav1.Duration{Duration: m.Pause.Round(time.Millisecond)}
	}
	if m.Failure != "" {
		status.Message = "it is being given up, because " + m.Failure
	}
	if detail := cmp.Or(report.Waiting, report.Problem); detail != "" {
		status.Message += "; " + detail
	}
	return status
}

func describeAll(transfers []keyspace.Transfer) (described []v1alpha1.Transfer) {
	for _, t := range transfers {
		described = append(described, describe(t))
	}
	return described
}

func describe(t keyspace.Transfer) v1alpha1.Transfer {
	return v1alpha1.Transfer{From: t.From.Name, To: t.To.Name, Resources: t.Kinds}
}
