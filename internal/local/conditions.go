package local

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/plane/status"
)

// finding is what turns a condition from its good state, if it has a message.
type finding struct{ reason, message string }

// conditions have no transition times, because nothing keeps a local plane's history.
func (o observation) conditions(unsupported field.ErrorList, generation int64) []metav1.Condition {
	unavailable := finding{"APIServerUnavailable", o.programs[0]}
	noQuorum := finding{"EtcdWaitingForQuorum", o.shardProblems(func(s status.Shard) bool { return !s.Available })}
	next, stalled := pendingIn(o.report)
	degraded := finding{"ComponentFailing", join(o.shardProblems(o.failing), join(o.programs...), o.report.Error)}
	if refusal, refused := errors.AsType[refusedError](stalled); refused {
		degraded = finding{refusal.reason, join(stalled.Error(), degraded.message)}
	}
	if fault := o.healing(heal.Finding.Fault); fault.message != "" {
		degraded = finding{fault.reason, join(fault.message, degraded.message)}
	}
	if degraded.message == "" {
		degraded = finding{o.report.TroubleReason, join(o.report.Troubles...)}
	}
	switch {
	case o.supervised && o.quiesced:
		unavailable = finding{v1alpha1.ReasonQuiesced, "no apiserver runs until spec.quiesced is removed"}
	case o.supervised:
	case o.hibernated:
		unavailable, degraded = finding{v1alpha1.ReasonHibernated, "nothing runs until `shardplane local up` is given a spec without hibernated"}, finding{}
	case unavailable.message == "" && !o.quiesced:
		degraded = finding{"SupervisorGone", "the supervisor has ended, so nothing restarts what fails; run `shardplane local up`"}
	default:
		unavailable, degraded = finding{"Stopped", layout.ErrStopped.Error()}, finding{}
	}
	if degraded.message != "" {
		degraded.message = runbook.Link(degraded.reason, degraded.message)
	}
	var ignored []string
	for _, e := range unsupported {
		ignored = append(ignored, e.Field+": "+e.Detail)
	}
	var progressing finding
	if o.supervised && stalled == nil {
		progressing = finding{"RollingOut", next.detail}
		switch {
		case status.Moving(o.report.Move):
			progressing.reason = v1alpha1.ReasonMoving
		case o.report.Restore.Phase == v1alpha1.RequestRunning:
			progressing.reason = v1alpha1.ReasonRestoring
		case o.report.Upgrade.Phase != "":
			progressing.reason = v1alpha1.ReasonUpgrading
		}
	}

	condition := func(kind string, good, bad metav1.ConditionStatus, f finding) metav1.Condition {
		c := metav1.Condition{Type: kind, Status: good, Reason: "AsExpected", ObservedGeneration: generation}
		if f.message != "" {
			c.Status, c.Reason, c.Message = bad, f.reason, f.message
		} else if kind == v1alpha1.ConditionEtcdAvailable {
			c.Reason = "QuorumAvailable"
		}
		return c
	}
	const yes, no = metav1.ConditionTrue, metav1.ConditionFalse
	return []metav1.Condition{
		condition(v1alpha1.ConditionAvailable, yes, no, unavailable),
		condition(v1alpha1.ConditionProgressing, no, yes, progressing),
		condition(v1alpha1.ConditionDegraded, no, yes, degraded),
		condition(v1alpha1.ConditionValidConfiguration, yes, no, finding{"UnsupportedField", join(ignored...)}),
		condition(v1alpha1.ConditionEtcdAvailable, yes, no, noQuorum),
	}
}

// healing has the first such finding's reason, and the messages of all.
func (o observation) healing(such func(heal.Finding) bool) (found finding) {
	for _, s := range o.report.Shards {
		if such(s.Healing) {
			found = finding{cmp.Or(found.reason, string(s.Healing.Reason)), join(found.message, "shard "+s.Name+": "+s.Healing.Message)}
		}
	}
	return found
}

// failing is false for a shard whose only trouble is that its members come or go as the spec asks.
func (o observation) failing(s status.Shard) bool {
	changing := slices.ContainsFunc(o.report.Shards, func(r layout.ShardReport) bool { return r.Name == s.Name && r.Change != "" })
	return !changing || !s.Available || slices.ContainsFunc(s.Members, func(m status.Member) bool {
		// The report leaves out those that leave, and calls none ready that has yet to join.
		reported := o.reported(m.Name)
		return !m.Healthy && (reported.Ready || reported.Failure != "")
	})
}

// outage says which processes do not serve, or is empty. A shard that is truly full serves, if only reads.
func (o observation) outage() string {
	impaired := func(s status.Shard) bool {
		return !s.Available || s.Relieved || slices.ContainsFunc(s.Members, func(m status.Member) bool { return !m.Healthy })
	}
	return join(o.shardProblems(impaired), join(o.programs...))
}

func (o observation) shardProblems(include func(status.Shard) bool) string {
	var problems []string
	for _, s := range o.shards {
		if s.Problem != "" && include(s) {
			problems = append(problems, "shard "+s.Name+": "+s.Problem)
		}
	}
	return join(problems...)
}

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), "; ")
}
