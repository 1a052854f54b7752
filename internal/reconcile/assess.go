package reconcile

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// outageGrace is how long a shard of a plane in service may be without a quorum before that is a fault,
// whatever the cause. A single member's restart takes less.
const outageGrace = 20 * time.Second

// assess says how a shard stands, by what its runtime and its members have said. It is pure.
func (t shardTask) assess(members observed.Members, state etcdcluster.State, previous observed.Shard, now time.Time) observed.Shard {
	r := observed.Shard{
		Available:  state.Available(),
		AllHealthy: state.AllHealthy(),
		Healthy:    int32(len(state.Healthy())),
		Stamp:      members.Stamp,
		Returned:   previous.Returned,
		SharedNode: sharedNode(members.List),
		Version:    newestVersion(state),
	}
	r.Outage = !r.Available && t.built.Phase != record.Founding
	if r.Available {
		if err := t.checkIdentity(state); err != nil {
			return observed.Shard{WrongData: true, Outage: true, Stamp: r.Stamp, Problem: err.Error() + "; put the right volumes back"}
		}
		r.Incarnation = state.Identity().Incarnation
		if previous.Outage {
			r.Returned = now
		}
	}
	switch {
	case t.built.Shrinking() && state[0].Healthy:
		r.AllHealthy = true // the others are meant to go
		return r
	case !r.AllHealthy:
		r.Since = cmp.Or(previous.Since, now)
		r.Problem, r.Starting = t.explain(members, state, now)
		grace := t.Pace.Start
		if r.Outage && t.record.Completed {
			grace = min(grace, outageGrace)
		}
		r.Starting = r.Starting && now.Sub(r.Since) < grace
	case !slices.ContainsFunc(members.List, func(m observed.Member) bool { return !m.Updated || !m.Ready }):
		r.Good = members.Template
	}
	if observed.Missing(members.List) {
		r.MissingSince = now
		if r.Stamp == previous.Stamp {
			r.MissingSince = cmp.Or(previous.MissingSince, now)
		}
	}
	if t.stuck(members, state, r.MissingSince, now) {
		r.Stuck = members.Template
	}
	return r
}

// stuck reports whether a member has had its time to come back on the newest template.
func (t shardTask) stuck(members observed.Members, state etcdcluster.State, missingSince, now time.Time) bool {
	overdue := func(since time.Time) bool { return t.Pace.Restart > 0 && now.Sub(since) > t.Pace.Restart }
	return slices.ContainsFunc(members.List, func(m observed.Member) bool {
		switch {
		case m.Failed:
			return true
		case m.Instance == "": // admission may refuse the new template
			return members.Current && overdue(missingSince)
		}
		return m.Updated && !m.Ready && !state.Member(m.Name).Learner && overdue(m.UnreadySince)
	})
}

// explain gives each unhealthy member's deepest known cause, and whether all of them are merely new.
func (t shardTask) explain(members observed.Members, state etcdcluster.State, now time.Time) (problem string, starting bool) {
	var problems []string
	starting = true
	for _, m := range members.List {
		said := state.Member(m.Name)
		switch {
		case said.Healthy:
			continue
		case m.Stopping:
			said.Problem = "is stopping"
		case said.Answers:
		case m.Instance == "" && members.Refusal != "":
			said.Problem = m.Trouble + ": " + members.Refusal
			members.Refusal = "" // it is long, and the same for all
		case m.Disk != nil && m.Disk.Waiting != "":
			said.Problem = "waits, because " + m.Disk.Waiting
		case m.Trouble != "":
			said.Problem = m.Trouble
		case m.Ready && members.Probed:
			said.Problem = "is ready, but does not answer the operator"
		}
		// Without probes, one that is ready has served, and so is past its start.
		isNew := now.Sub(m.Created) < t.Pace.Start && (members.Probed || !m.Ready)
		starting = starting && !m.Failed && (!m.Present() || isNew)
		problems = append(problems, m.Name+" "+said.Problem)
	}
	if len(problems) == 0 {
		return state.Problems(), false
	}
	return strings.Join(problems, "; "), starting
}

func sharedNode(members []observed.Member) string {
	var nodes []string
	for _, m := range members {
		if !m.Present() || m.Node == "" {
			continue
		}
		if slices.Contains(nodes, m.Node) {
			return m.Node
		}
		nodes = append(nodes, m.Node)
	}
	return ""
}

func newestVersion(state etcdcluster.State) (newest string) {
	for _, m := range state {
		if v, err := version.ParseSemantic(m.Version); err == nil && (newest == "" || v.GreaterThan(version.MustParseSemantic(newest))) {
			newest = m.Version
		}
	}
	return newest
}
