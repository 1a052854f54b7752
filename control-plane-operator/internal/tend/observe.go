package tend

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/etcdcluster"
	"github.com/shardplane/shardplane/internal/record"
)

// startGrace is how long a new pod may take before its absence counts as a fault.
const startGrace = 2 * time.Minute

// ShardReport is what a look at a shard found. It holds nothing that changes in a healthy shard.
type ShardReport struct {
	// Available means a quorum of the right cluster; Whole, that every member is part of it.
	Available, Whole bool
	Healthy          int32
	// Problem says why the shard is not whole, and Since when it has not been.
	Problem string
	Since   time.Time
	// Starting is true while new pods explain the Problem.
	Starting bool
	// WrongData is true when the members serve another shard's or another plane's data.
	WrongData bool
	NoSpace   bool
	// SharedNode names a node whose loss would cost the shard its quorum.
	SharedNode  string
	Incarnation record.Incarnation

	// Good is the template on which every member is healthy, if there is one.
	Good Template
	// Stuck is the newest template, if a member has not come back on it.
	Stuck Template
}

// Template identifies a pod template by its ControllerRevision and by the record's hash.
type Template struct{ Revision, Hash string }

func (w Workload) template() Template {
	return Template{w.revision(), w.Set.Spec.Template.Annotations[pod.TemplateHashAnnotation]}
}

// Observe is the job that looks at the shard. It changes nothing.
func (s Shard) Observe(ctx context.Context, previous ShardReport) (ShardReport, time.Duration) {
	w, err := ReadWorkload(ctx, s.Client, s.Namespace, s.Shard)
	if err != nil {
		return ShardReport{Problem: err.Error(), Since: previous.Since}, whileFailing
	}
	var state etcdcluster.State
	if slices.ContainsFunc(w.Pods, func(p *corev1.Pod) bool { return p != nil }) {
		state = s.cluster().Observe(ctx)
	}
	report := s.assess(w, state, previous.Since, time.Now())
	switch {
	case report.Whole:
		return report, whileSettled
	case report.Starting:
		return report, whileChanging
	}
	return report, whileFailing
}

func (s Shard) assess(w Workload, state etcdcluster.State, since, now time.Time) ShardReport {
	r := ShardReport{Available: state.Available(), Whole: state.Whole(), Healthy: int32(len(state.Healthy())), NoSpace: state.NoSpace()}
	if r.Available {
		if err := s.Identity.Check(state.Identity()); err != nil {
			return ShardReport{WrongData: true, Problem: err.Error() + "; put the right volumes back"}
		}
		r.Incarnation = state.Identity().Incarnation
	}
	r.SharedNode = sharedNode(w.Pods)
	if r.Whole {
		if int(w.Updated()) == len(w.Pods) && !slices.ContainsFunc(w.Pods, func(p *corev1.Pod) bool { return !ready(p) }) {
			r.Good = w.template()
		}
	} else {
		if r.Since = since; since.IsZero() {
			r.Since = now
		}
		r.Problem, r.Starting = s.explain(w, state, now)
		r.Starting = r.Starting && now.Sub(r.Since) < startGrace
	}
	for i, p := range w.Pods {
		catchingUp := state.Member(s.Shard.MemberNames()[i]).Learner
		unready := w.updated(p) && !ready(p) && !catchingUp && now.Sub(unreadySince(p)) > s.RestartTimeout
		// Admission may refuse the new template, and then there is no pod to look at.
		missing := p == nil && w.revision() != "" && !r.Whole && now.Sub(r.Since) > s.RestartTimeout
		if unready || missing {
			r.Stuck = w.template()
		}
	}
	return r
}

// explain gives each unhealthy member's deepest known cause, and whether all of them are merely new.
func (s Shard) explain(w Workload, state etcdcluster.State, now time.Time) (problem string, starting bool) {
	var problems []string
	starting = true
	for i, name := range s.Shard.MemberNames() {
		m, p := state.Member(name), w.Pods[i]
		switch {
		case m.Healthy:
			continue
		case p == nil:
			m.Problem = "has no pod"
		case !present(p):
			m.Problem = "is stopping"
		case !m.Answers && Trouble(p) != "":
			m.Problem = Trouble(p)
		case !m.Answers && ready(p):
			m.Problem = "is ready, but does not answer the operator"
		}
		starting = starting && (!present(p) || now.Sub(p.CreationTimestamp.Time) < startGrace)
		problems = append(problems, fmt.Sprintf("%s %s", name, m.Problem))
	}
	if len(problems) == 0 {
		return state.Problems(), false
	}
	return strings.Join(problems, "; "), starting
}

func sharedNode(pods []*corev1.Pod) string {
	var nodes []string
	for _, p := range pods {
		if !present(p) || p.Spec.NodeName == "" {
			continue
		}
		if slices.Contains(nodes, p.Spec.NodeName) {
			return p.Spec.NodeName
		}
		nodes = append(nodes, p.Spec.NodeName)
	}
	return ""
}
