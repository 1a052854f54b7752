package local

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/status"
)

const stoppedMessage = "the plane is stopped; start it with `shardplane local up`"

// finding is what turns a condition from its good state, if it has a message.
type finding struct{ reason, message string }

// conditions have no transition times, because nothing keeps a local plane's history.
func (o observation) conditions(unsupported field.ErrorList, generation int64) []metav1.Condition {
	unavailable := finding{"APIServerNotReady", o.programs[0]}
	noQuorum := finding{"QuorumLost", o.shardProblems(func(s status.Shard) bool { return !s.Available })}
	degraded := finding{"ComponentFailing", join(o.shardProblems(func(status.Shard) bool { return true }), join(o.programs...), o.report.Error)}
	switch {
	case o.supervised:
	case unavailable.message == "":
		degraded = finding{"SupervisorGone", "the supervisor has ended, so nothing restarts what fails; run `shardplane local up`"}
	default:
		unavailable, degraded = finding{"Stopped", stoppedMessage}, finding{}
	}
	var ignored []string
	for _, e := range unsupported {
		ignored = append(ignored, e.Field+": "+e.Detail)
	}
	var progressing finding
	if next, err := pendingIn(o.report); o.supervised && err == nil {
		progressing = finding{"Converging", next.detail}
	}

	condition := func(kind string, good, bad metav1.ConditionStatus, f finding) metav1.Condition {
		c := metav1.Condition{Type: kind, Status: good, Reason: "AsExpected", ObservedGeneration: generation}
		if f.message != "" {
			c.Status, c.Reason, c.Message = bad, f.reason, f.message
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

// outage says which processes do not serve, or is empty. A full shard serves, if only reads.
func (o observation) outage() string {
	impaired := func(s status.Shard) bool {
		return !s.Available || slices.ContainsFunc(s.Members, func(m status.Member) bool { return !m.Healthy })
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
