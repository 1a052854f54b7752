package tend

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/support/stateful"
)

const (
	// startGrace is how long a new pod may take before its absence counts as a fault.
	startGrace = 2 * time.Minute
	// benefitOfDoubt is how long a member whose pod is ready may fail to answer before it counts as down.
	benefitOfDoubt = 10 * time.Second
)

// ShardReport is what a look at a shard found. It holds nothing that changes in a healthy shard.
type ShardReport struct {
	// Available means a quorum of the right cluster; AllHealthy, that every member is part of it.
	Available, AllHealthy bool
	Healthy               int32
	// Problem says why not all members are healthy, and Since when that has been so.
	Problem string
	Since   time.Time
	// MissingSince is when a member began to have no pod of the present template.
	MissingSince time.Time
	// Starting is true while new pods explain the Problem.
	Starting bool
	// WrongData is true when the members serve another shard's or another plane's data.
	WrongData bool
	// SharedNode names a node whose loss would cost the shard its quorum.
	SharedNode  string
	Incarnation record.Incarnation

	// Version is the newest etcd among the members.
	Version string

	// Good is the hash of the template on which every member is healthy, if there is one.
	Good string
	// Stuck is the hash of the newest template, if a member has not come back on it.
	Stuck string

	// Finding is the shard's fault, and Full marks the members whose volumes have no room.
	Finding heal.Finding
	Full    [shard.MaxReplicas]bool
	// Due counts the looks that have found a step for the Heal job, which shares the Healer.
	Due    int
	Healer *heal.Healer

	// Resize is the next step towards the spec, which holds only for the Basis that it was picked on.
	Resize resize.Step
	Basis  string
	// Template is the record's Stamp of the pod template that the StatefulSet had.
	Template string
}

func (w Workload) template() string { return pod.HashOf(&w.Set.Spec.Template) }

// observe looks at the shard. If only a member's own trouble could change the report, calm has the UID of each one's pod.
func (s Shard) observe(ctx context.Context, previous ShardReport) (_ ShardReport, again time.Duration, calm []string) {
	healer := cmp.Or(previous.Healer, &heal.Healer{})
	var healTarget heal.Shard
	var processes []heal.Process
	w, err := ReadWorkload(ctx, s.Client, s.Namespace, s.Shard)
	if err == nil {
		healTarget, err = s.healTarget(ctx, healRuntime{s: s, w: w})
	}
	if err == nil {
		processes, err = healTarget.Processes(ctx)
	}
	if err != nil {
		return ShardReport{Problem: err.Error(), Since: previous.Since, Basis: s.Basis, Due: previous.Due, Healer: healer}, whileFailing, nil
	}
	if w.revision() != "" && slices.Contains(w.Pods, nil) {
		w.refusal = stateful.Refusal(ctx, s.Live, w.Set, w.Pods...)
	}
	state := s.ask(ctx, w, previous)
	observed := healer.Observe(healTarget, processes, state, time.Now())
	report, step := s.assess(w, processes, state, previous, time.Now()), heal.Next(observed)
	if report.Finding, report.Due, report.Healer = step.Finding, previous.Due, healer; step.Action != heal.None {
		report.Due++
	}
	for i, p := range processes {
		report.Full[i] = heal.Member{Process: p}.DiskFull()
	}
	if report.Basis = s.Basis; s.Desired != nil && !report.WrongData {
		report.Resize = s.nextResize(w, state, report.Stuck != "")
	}
	if again = report.nextLook(step, state); again == whileSettled && report.Good != "" && report.Resize.Action == resize.Done && !observed.AwaitsComparison() {
		for _, p := range processes {
			calm = append(calm, p.Instance)
		}
	}
	return report, again, calm
}

func (r ShardReport) nextLook(step heal.Step, state etcdcluster.State) time.Duration {
	switch {
	case step.Action != heal.None, r.Finding.UnderWay() && time.Since(r.Since) < startGrace:
		return whileChanging
	case r.Resize.Action == resize.Wait && r.Available && (r.AllHealthy || r.Starting):
		return whileChanging
	case r.AllHealthy && (r.Resize.Action == resize.Refuse || r.Finding.Reason != "" || slices.ContainsFunc(state, etcdcluster.MemberState.HalfFull)):
		return whileFailing
	case r.AllHealthy:
		return whileSettled
	case r.Starting:
		return whileChanging
	}
	return whileFailing
}

// ask looks again when it disagrees with kubelet for the first time. A new operator pod, for one, may
// have to wait until the NetworkPolicies admit it, and that is no fault of the shard's.
func (s Shard) ask(ctx context.Context, w Workload, previous ShardReport) etcdcluster.State {
	if !slices.ContainsFunc(w.Pods, func(p *corev1.Pod) bool { return p != nil }) {
		return s.cluster().Absent()
	}
	for began := time.Now(); ; {
		state := s.cluster().Observe(ctx)
		if previous.Problem != "" || s.Built.Shrinking() || !contradicts(w, state) || time.Since(began) > benefitOfDoubt {
			return state
		}
		select {
		case <-ctx.Done():
			return state
		case <-time.After(time.Second):
		}
	}
}

// contradicts reports whether a member whose pod is ready was not seen to serve.
func contradicts(w Workload, state etcdcluster.State) bool {
	for i, p := range w.Pods {
		if ready(p) && !state[i].Quorate {
			return true
		}
	}
	return false
}

var unapplied = resize.Step{Action: resize.Wait, Reason: "the change is being taken up"}

// Shaped reports whether the record has taken all that it can of the spec for now. A restart before
// that might have to be repeated, or cost a single member's outage that a moment's wait would save.
func (r ShardReport) Shaped() bool { return r.Resize != unapplied && !r.Resize.Acts() }

func (s Shard) nextResize(w Workload, state etcdcluster.State, stuck bool) resize.Step {
	if !s.Applied || w.revision() == "" {
		// What the members lack is known only once the StatefulSet has the spec.
		return unapplied
	}
	observed := resize.Observation{
		State: state, FirstMustMove: s.firstMustMove(w), FirstMustRestart: s.processes(w)[0].Due() && !stuck,
		FirstInMemory: w.Pods[0] != nil && etcd.InMemory(&w.Pods[0].Spec), OtherMissing: slices.Contains(w.Pods[1:], nil),
		Leftovers: slices.ContainsFunc(w.Claims[len(w.Pods):], func(c *corev1.PersistentVolumeClaim) bool { return c != nil }),
	}
	return resize.Next(s.Built, *s.Desired, observed)
}

func newestVersion(state etcdcluster.State) (newest string) {
	for _, m := range state {
		if v, err := version.ParseSemantic(m.Version); err == nil && (newest == "" || v.GreaterThan(version.MustParseSemantic(newest))) {
			newest = m.Version
		}
	}
	return newest
}

func (s Shard) assess(w Workload, processes []heal.Process, state etcdcluster.State, previous ShardReport, now time.Time) ShardReport {
	r := ShardReport{Available: state.Available(), AllHealthy: state.AllHealthy(), Healthy: int32(len(state.Healthy()))}
	if w.Set != nil {
		r.Template = pod.StampOf(&w.Set.Spec.Template)
	}
	if r.Available {
		if err := s.Identity.Check(state.Identity()); err != nil {
			return ShardReport{WrongData: true, Template: r.Template, Problem: err.Error() + "; put the right volumes back"}
		}
		r.Incarnation = state.Identity().Incarnation
	}
	r.SharedNode, r.Version = sharedNode(w.Pods), newestVersion(state)
	if s.Built.Shrinking() && state[0].Healthy {
		r.AllHealthy = true // the others are meant to go
		return r
	}
	if r.AllHealthy {
		if w.allUpdatedAndReady() {
			r.Good = w.template()
		}
	} else {
		if r.Since = previous.Since; r.Since.IsZero() {
			r.Since = now
		}
		r.Problem, r.Starting = s.explain(w, processes, state, now)
		r.Starting = r.Starting && now.Sub(r.Since) < startGrace
	}
	if slices.Contains(w.Pods, nil) {
		if r.MissingSince = previous.MissingSince; r.MissingSince.IsZero() || r.Template != previous.Template {
			r.MissingSince = now
		}
	}
	for i, p := range w.Pods {
		catchingUp := state.Member(s.Shard.MemberNames()[i]).Learner
		unready := w.updated(p) && !ready(p) && !catchingUp && now.Sub(unreadySince(p)) > s.RestartTimeout
		// Admission may refuse the new template, and then there is no pod to look at.
		missing := p == nil && w.revision() != "" && now.Sub(r.MissingSince) > s.RestartTimeout
		if unready || missing {
			r.Stuck = w.template()
		}
	}
	return r
}

// explain gives each unhealthy member's deepest known cause, and whether all of them are merely new.
func (s Shard) explain(w Workload, processes []heal.Process, state etcdcluster.State, now time.Time) (problem string, starting bool) {
	var problems []string
	starting = true
	for i, name := range s.Shard.MemberNames() {
		m, p := state.Member(name), w.Pods[i]
		switch {
		case m.Healthy:
			continue
		case p == nil && w.refusal != "":
			m.Problem = "has no pod: " + w.refusal
			w.refusal = "" // it is long, and the same for all
		case p == nil:
			m.Problem = "has no pod"
		case !present(p):
			m.Problem = "is stopping"
		case !m.Answers && processes[i].Disk != nil && processes[i].Disk.Waiting != "":
			m.Problem = "waits, because " + processes[i].Disk.Waiting
		case !m.Answers && stateful.Trouble(p) != "":
			m.Problem = stateful.Trouble(p)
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
