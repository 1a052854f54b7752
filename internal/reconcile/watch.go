package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// benefitOfDoubt is how long a member that passes its runtime's probes may fail to answer before it counts as down.
const benefitOfDoubt = 10 * time.Second

type observeTrigger struct {
	subject     observed.Subject
	members     string
	healed      int
	request     string
	controllers record.Controllers
}

// watch returns the job that observes the shard. It changes nothing.
//
// An observation costs a TLS handshake with each member. After one that finds the shard calm, it is enough
// for a while that each instance says so. Every pass makes a new job, whose first round observes.
func (t shardTask) watch() jobs.Job[observed.Shard] {
	var calm []string
	var observedAt time.Time
	return func(ctx context.Context, report observed.Shard) (_ observed.Shard, again time.Duration) {
		if calm != nil && t.canWait(observedAt) && t.runtime.Calm(ctx, t.shard, calm) {
			return report, t.Pace.Settled
		}
		observedAt = time.Now()
		report, again, calm = t.observe(ctx, report)
		return report, again
	}
}

// observe lists each member's instance in calm if only a member's own trouble could change the report.
func (t shardTask) observe(ctx context.Context, previous observed.Shard) (_ observed.Shard, again time.Duration, calm []string) {
	healer := cmp.Or(previous.Healer, &heal.Healer{})
	target, members, err := t.inspect(ctx, Cached)
	if err != nil {
		return observed.Shard{
			Problem: err.Error(), Since: previous.Since, Outage: previous.Outage, Returned: previous.Returned,
			Subject: t.subject, Due: previous.Due, Healer: healer,
		}, t.Pace.Failing, nil
	}
	state := t.ask(ctx, target.Etcd, members, previous)
	if t.overtaken(ctx, state) {
		return previous, t.Pace.Changing, nil
	}
	now := time.Now()
	observation := healer.Observe(target, members.Processes(), state, now)
	step := heal.Next(observation)

	report := t.assess(members, state, previous, now)
	report.Subject, report.Finding = t.subject, step.Finding
	report.Healer, report.Due = healer, previous.Due
	if step.Action != heal.None {
		report.Due++
	}
	for i, m := range members.List {
		report.Full[i] = heal.Member{Process: m.Process}.DiskFull()
	}
	if t.desired != nil && !report.WrongData {
		report.Resize = t.nextResize(members, state, report.Stuck != "")
	}

	again = t.nextObservation(report, step, state)
	if again == t.Pace.Settled && report.Good != "" && report.Resize.Action == resize.Done && !observation.AwaitsComparison() {
		for _, m := range members.List {
			calm = append(calm, m.Instance)
		}
	}
	return report, again, calm
}

// overtaken reports whether a shard seems to hold the wrong data only because a move has gone on since the task was made.
func (t shardTask) overtaken(ctx context.Context, state etcdcluster.State) bool {
	want := t.record.Identity(&t.built)
	if !slices.ContainsFunc(state.Quorate(), func(m etcdcluster.MemberState) bool { return want.Check(m.Identity) != nil }) {
		return false
	}
	now, err := t.runtime.Record(ctx)
	return err == nil && now.Layout != t.record.Layout
}

func (t shardTask) nextObservation(r observed.Shard, step heal.Step, state etcdcluster.State) time.Duration {
	nearTrouble := r.Finding.Reason != "" || slices.ContainsFunc(state, etcdcluster.MemberState.HalfFull)
	switch {
	case step.Action != heal.None, r.Finding.UnderWay() && time.Since(r.Since) < t.Pace.Start:
		return t.Pace.Changing
	case r.Resize.Action == resize.Wait && r.Available && (r.AllHealthy || r.Starting):
		return t.Pace.Changing
	case r.AllHealthy && (r.Resize.Action == resize.Refuse || nearTrouble):
		return t.Pace.Failing
	case r.AllHealthy:
		return t.Pace.Settled
	case r.Starting:
		return t.Pace.Changing
	}
	return t.Pace.Failing
}

// ask tries again when it disagrees with the runtime's probes for the first time. A new operator pod, for one,
// may have to wait until the NetworkPolicies admit it, and that is no fault of the shard's.
func (t shardTask) ask(ctx context.Context, etcd heal.Etcd, members observed.Members, previous observed.Shard) etcdcluster.State {
	if !slices.ContainsFunc(members.List, func(m observed.Member) bool { return m.Instance != "" }) {
		var absent etcdcluster.Cluster
		for _, m := range members.List {
			absent.Members = append(absent.Members, etcdcluster.Member{Name: m.Name})
		}
		return absent.Absent()
	}
	for began := time.Now(); ; {
		state := etcd.Observe(ctx)
		doubted := previous.Problem == "" && !t.built.Shrinking() && contradicts(members, state)
		if !doubted || time.Since(began) > benefitOfDoubt || !delay.Sleep(ctx, time.Second) {
			return state
		}
	}
}

// contradicts reports whether a member that passes its probes was not seen to serve.
func contradicts(members observed.Members, state etcdcluster.State) bool {
	for i, m := range members.List {
		if members.Probed && m.Ready && !state[i].Quorate {
			return true
		}
	}
	return false
}
