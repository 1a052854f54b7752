package conditions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/tend"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/shard"
)

// A rule returns nil when it has no objection.
type rule func(Facts) *Problem

// conditions is the specification of status. Each has its usual value unless one of its rules
// objects, and the first that does gives the reason.
var conditions = []struct {
	name      string
	usual     metav1.ConditionStatus
	otherwise Problem
	rules     []rule
}{
	{v1alpha1.ConditionAvailable, metav1.ConditionTrue, Problem{"AsExpected", "the API serves"},
		[]rule{deleting, awaitingData, notBuilt, hibernated, quiesced, eachShard(defaultShardDown), noAPIServer, firstStart}},
	{v1alpha1.ConditionProgressing, metav1.ConditionFalse, Problem{"AsExpected", "nothing is under way"},
		[]rule{deleting, whileActing(hibernating, whileAwake(restoring, quiescing, eachShard(founding), eachShard(healing), upgrading, moving, eachShard(unlessStalled(reshaping)),
			eachShard(unlessStalled(restarting)), eachShard(memberStarting), eachShard(unseen), rotating, rekeying, unsettled, starting, configuring))}},
	{v1alpha1.ConditionDegraded, metav1.ConditionFalse, Problem{"AsExpected", "nothing is failing"},
		[]rule{failed, restoreFailed, certificatesExpired, whileAwake(eachShard(wrongData), eachShard(needsIntervention), eachShard(rolledBack), eachShard(faulty),
			eachShard(changeBlocked), eachShard(shardFailing), moveBlocked, apiServerFailing, componentDown, componentStuck), certificatesFailing}},
	{v1alpha1.ConditionValidConfiguration, metav1.ConditionTrue, Problem{"AsExpected", "the spec is valid"},
		[]rule{refused, unsupported}},
	{v1alpha1.ConditionEtcdAvailable, metav1.ConditionTrue, Problem{"QuorumAvailable", "every shard has a quorum"},
		[]rule{deleting, notBuilt, etcdStopped, eachShard(shardDown)}},
}

func firstOf(rules []rule, f Facts) *Problem {
	for _, r := range rules {
		if problem := r(f); problem != nil {
			return problem
		}
	}
	return nil
}

func problemf(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// eachShard objects with the first shard's reason, and names every shard that the rule finds.
func eachShard(r func(Shard) *Problem) rule {
	return func(f Facts) *Problem {
		var found Problem
		var messages []string
		for _, sh := range f.Shards {
			if problem := r(sh); problem != nil {
				if messages == nil {
					found.Reason = problem.Reason
				}
				messages = append(messages, "shard "+sh.Record.Name+": "+problem.Message)
			}
		}
		if messages == nil {
			return nil
		}
		found.Message = strings.Join(messages, ". ")
		return &found
	}
}

// whileActing applies rules only in a pass that applied the spec.
func whileActing(rules ...rule) rule {
	return func(f Facts) *Problem {
		if f.Components == nil {
			return nil
		}
		return firstOf(rules, f)
	}
}

func refused(f Facts) *Problem { return f.Refused }

func failed(f Facts) *Problem { return f.Failed }

func unsupported(f Facts) *Problem {
	if len(f.Unsupported) == 0 {
		return nil
	}
	return &Problem{Reason: v1alpha1.ReasonUnsupportedField, Message: f.Unsupported.ToAggregate().Error()}
}

func deleting(f Facts) *Problem {
	if !f.Deleting {
		return nil
	}
	return &Problem{Reason: reasonDeleting, Message: "the plane is being deleted"}
}

func notBuilt(f Facts) *Problem {
	switch {
	case len(f.Shards) > 0:
		return nil
	case f.Refused != nil:
		return f.Refused
	case f.Failed != nil:
		return f.Failed
	}
	return &Problem{Reason: "NotStarted", Message: "nothing has been made for this plane yet"}
}

func defaultShardDown(s Shard) *Problem {
	// Only an apiserver can speak for an unmanaged shard, and it is not ready without the default one.
	if s.Record.Name != shard.Default || !s.managed() {
		return nil
	}
	return shardDown(s)
}

func shardDown(s Shard) *Problem {
	switch {
	case s.available():
		return nil
	case !s.managed():
		return &Problem{Reason: "UnmanagedEtcdUnreachable", Message: s.Report.Problem}
	case s.Record.Phase == record.Halted && s.Report.Finding.NeedsIntervention():
		return &Problem{Reason: "EtcdWaitingForQuorum", Message: "it is halted until its data is back"}
	case s.Record.Phase == record.Halted || s.Record.Phase == record.Rebuilding:
		return &Problem{Reason: "EtcdWaitingForQuorum", Message: "it is being rebuilt"}
	case s.Report.Problem == "":
		return &Problem{Reason: "EtcdWaitingForQuorum", Message: "it is being founded"}
	}
	return &Problem{Reason: "EtcdWaitingForQuorum", Message: s.Report.Problem}
}

func noAPIServer(f Facts) *Problem {
	if f.API.Ready > 0 {
		return nil
	}
	if down := eachShard(shardDown)(f); down != nil && f.Shards[0].managed() {
		return problemf("APIServerUnavailable", "kube-apiserver cannot start until every shard serves; %s", down.Message)
	}
	if f.API.Trouble != "" {
		return &Problem{Reason: "APIServerUnavailable", Message: f.API.Trouble}
	}
	return &Problem{Reason: "APIServerUnavailable", Message: "no kube-apiserver is ready yet"}
}

// firstStart holds Available back until the plane is complete. Once it has been, an API that
// serves is enough.
func firstStart(f Facts) *Problem {
	if f.completed() {
		return nil
	}
	if problem := firstComponent(f, "Starting", func(c component.Status) bool { return !c.Ready }); problem != nil {
		return problem
	}
	if !f.API.Report.Configured {
		return problemf("Starting", "the hosted API is not configured yet: %s", cmp.Or(f.API.Report.Problem, "the spec is not being acted on"))
	}
	return nil
}

func unsettled(f Facts) *Problem {
	return firstComponent(f, "RollingOut", func(c component.Status) bool {
		// A shard that rests short of its template is not on its way anywhere.
		return !c.Settled && !slices.ContainsFunc(f.Shards, func(s Shard) bool {
			return s.Workload.Name == c.Name && memberAway(s) == nil && (held(s) != nil || changeBlocked(s) != nil)
		})
	})
}

func firstComponent(f Facts, reason string, objects func(component.Status) bool) *Problem {
	for _, c := range f.Components {
		if objects(c) {
			return problemf(reason, "%s: %s", c.Name, c.Message)
		}
	}
	return nil
}

func memberStarting(s Shard) *Problem {
	if !s.Report.Starting {
		return nil
	}
	return problemf("MemberStarting", "%s; no action needed yet", s.Report.Problem)
}

func wrongData(s Shard) *Problem {
	if !s.Report.WrongData {
		return nil
	}
	return &Problem{Reason: reasonWrongData, Message: s.Report.Problem}
}

func shardFailing(s Shard) *Problem {
	switch {
	case !s.managed() || s.Report.AllHealthy || s.Report.Starting:
		return nil
	case s.Report == tend.ShardReport{}:
		return nil // no look has been taken yet
	case s.Report.Available:
		return problemf("MemberUnhealthy", "%s; the shard serves, but cannot lose another member", s.Report.Problem)
	}
	return problemf("ShardUnavailable", "%s; its kinds are not served, see kubectl describe statefulset %s", s.Report.Problem, s.Record.Built().Names().Workload)
}

func apiServerFailing(f Facts) *Problem {
	report := f.API.Report
	switch {
	case report.Unreachable != "":
		return problemf("ShardUnavailable", "kube-apiserver cannot reach the unmanaged shards %s; their kinds are not served", report.Unreachable)
	case f.API.Trouble != "":
		return &Problem{Reason: "APIServerFailing", Message: f.API.Trouble}
	}
	return nil
}

func componentDown(f Facts) *Problem {
	// The apiservers that a mover dismisses are not missed.
	if !f.completed() || eachShard(memberStarting)(f) != nil || f.Record.Move.In(v1alpha1.MoveSwitching) {
		return nil
	}
	stopped := f.Record.HoldsControllers() || f.Record.Move != nil && f.Record.Move.Restore
	return firstComponent(f, "ComponentUnavailable", func(c component.Status) bool {
		controller := c.Name == kubebin.ControllerManager || c.Name == kubebin.Scheduler
		return !c.Ready && (!controller || !stopped)
	})
}

// componentStuck is for new pods that never get ready while the old ones serve on.
func componentStuck(f Facts) *Problem {
	return firstComponent(f, "ComponentUnavailable", func(c component.Status) bool { return c.Reason == component.ProgressDeadlineExceeded })
}
