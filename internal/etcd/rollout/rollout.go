// Package rollout restarts, replaces and removes a shard's members without costing it its quorum.
//
// Callers hold the shard's maintenance lock and call Advance until it is done. Each call observes
// afresh and takes at most one step, so a caller may die between any two.
package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// Runtime runs a shard's members, as pods or as processes.
type Runtime interface {
	// Processes describes each member that the shard should have.
	Processes(ctx context.Context) ([]Process, error)
	// Restart ends a member gracefully. It comes back with the newest configuration, and with an
	// empty volume if p.Replace is set.
	Restart(ctx context.Context, p Process) error
}

// Etcd is what a rollout asks of the members themselves.
type Etcd interface {
	Observe(ctx context.Context) etcdcluster.State
	MoveLeader(ctx context.Context, from, to etcdcluster.MemberState) error
	Remove(ctx context.Context, via etcdcluster.Member, name string, seat etcdcluster.Seat) error
}

// Process is the runtime's view of a member.
type Process struct {
	Name string
	// Instance tells this run of the member from the next, so that a restart never hits the wrong one.
	Instance string
	Outdated bool
	// Replace is true when the member must also give up its volume.
	Replace bool
	// Held is true when the member is to be left as it is, for as long as it runs.
	Held bool
	// Leaving is true for all members but the first while the shard shrinks.
	Leaving bool
	// Blocked says what a person must see to before it can be restarted, if anything.
	Blocked string
	// Quota is the one that a restart would give it.
	Quota int64
	// Unready is true when the runtime counts the member as away, whatever etcd says.
	Unready bool
	// InTransit is true while the member is being stopped, or is missing.
	InTransit bool
	// Idle is true when etcd is not running and a restart would lose no data.
	Idle bool
	// CutOff is true when it refuses the shard's present certificates, and keeps its data over a restart.
	CutOff bool
	// Full is true when its volume has no room left, so that it may end at any time.
	Full bool
	// Blank is true when its volume cannot hold any data yet.
	Blank bool
}

// Action is the kind of a Step.
type Action string

// The actions.
const (
	Done       Action = "done"
	Wait       Action = "wait"
	MoveLeader Action = "move-leader"
	Restart    Action = "restart"
	Remove     Action = "remove"
)

// Step is the one thing to do next.
type Step struct {
	Action Action
	// Process is the member to restart or remove, or the leader that hands over to Successor.
	Process   Process
	Successor string
	// Reason says what a Wait is for.
	Reason string
	// NeedsPerson is true for a Wait that does not end by itself.
	NeedsPerson bool
}

func (s Step) String() string {
	switch s.Action {
	case Wait:
		return "waiting, because " + s.Reason
	case MoveLeader:
		return fmt.Sprintf("moving leadership from %s to %s", s.Process.Name, s.Successor)
	case Restart:
		if s.Process.Replace {
			return "replacing " + s.Process.Name
		}
		return "restarting " + s.Process.Name
	case Remove:
		return "removing " + s.Process.Name
	default:
		return string(s.Action)
	}
}

// Due reports whether the member is to be restarted. One that does not run is never held, or a
// corrected spec would not reach it.
func (p Process) Due() bool { return (p.Outdated || p.Replace) && (!p.Held || p.Idle) }

// lowersQuota takes a member that does not say its quota to have that of the others.
func (p Process) lowersQuota(state etcdcluster.State) bool {
	if running := state.Member(p.Name).Quota; running > 0 {
		return p.Quota > 0 && p.Quota < running
	}
	return p.Quota > 0 && slices.ContainsFunc(state, func(m etcdcluster.MemberState) bool { return p.Quota < m.Quota })
}

// Next picks the next step.
func Next(state etcdcluster.State, processes []Process) Step {
	var due, leaving []Process
	var away string
	for _, p := range slices.Backward(processes) {
		switch {
		case p.Leaving:
			leaving = append(leaving, p)
		case p.InTransit:
			away = p.Name
		case p.Due():
			due = append(due, p)
		}
	}
	for _, p := range due {
		// It would refuse any member that came back before it, so there is no order that keeps a quorum.
		if p.CutOff && p.Outdated && p.Blocked == "" && !p.lowersQuota(state) {
			p.Replace = false
			return Step{Action: Restart, Process: p}
		}
		// Whatever else is away, one that is down already can only gain from a restart.
		if p.Idle && !state.Member(p.Name).Answers && (p.Outdated || p.Blank) {
			p.Replace = p.Replace && (p.Blank || away == "" && p.Blocked == "" && state.HasCopiesBeside(p.Name))
			return Step{Action: Restart, Process: p}
		}
	}
	switch {
	case away != "":
		// It may still answer, and would count as a member that the shard has.
		return Step{Action: Wait, Reason: away + " is restarting"}
	case len(leaving) > 0 && (len(due) == 0 || state[0].Answers):
		return leave(state, leaving)
	case len(due) == 0:
		return Step{Action: Done}
	}
	// Another volume or a larger one is the cure, so those that are full still have their turn.
	if i := slices.IndexFunc(processes, func(p Process) bool { return p.Full }); i >= 0 {
		if due = slices.DeleteFunc(due, func(p Process) bool { return !p.Full }); len(due) == 0 {
			return Step{Action: Wait, Reason: processes[i].Name + " has no room left on its volume", NeedsPerson: true}
		}
	}
	return restart(state, due, processes)
}

func restart(state etcdcluster.State, due, all []Process) Step {
	unready := slices.IndexFunc(all, func(p Process) bool { return p.Unready && !p.Leaving })
	turn := func(p Process) int {
		switch {
		case p.Unready:
			return 0 // a disruption budget would let no other go
		case state.Member(p.Name).Leader:
			return 2 // so that leadership moves once
		}
		return 1
	}
	slices.SortStableFunc(due, func(a, b Process) int { return turn(a) - turn(b) })
	reason := state.Problems()
	for _, p := range due {
		member := state.Member(p.Name)
		switch {
		case !state.CanSpare(p.Name):
			continue
		case unready >= 0 && !p.Unready:
			reason = all[unready].Name + " is not ready" // so clients do not reach it yet
			continue
		case p.Replace && !state.HasCopiesBeside(p.Name):
			reason = p.Name + " has the only copy of the data"
			continue
		case p.Blocked != "":
			return Step{Action: Wait, Reason: p.Blocked, NeedsPerson: true}
		case p.lowersQuota(state) && !state.Fits(p.Quota):
			return Step{Action: Wait, Reason: "the database would fill the new quota; defragment it, or raise the quota", NeedsPerson: true}
		}
		if successor, found := state.Successor(); found && member.Leader {
			return Step{Action: MoveLeader, Process: p, Successor: successor.Name}
		}
		return Step{Action: Restart, Process: p}
	}
	return Step{Action: Wait, Reason: reason}
}

// Advance observes the shard, takes the next step and returns it.
func Advance(ctx context.Context, cluster Etcd, runtime Runtime) (Step, error) {
	// Processes come first: one that is replaced after this no longer answers in the next.
	processes, err := runtime.Processes(ctx)
	if err != nil {
		return Step{}, err
	}
	state := cluster.Observe(ctx)
	step := Next(state, processes)
	switch step.Action {
	case MoveLeader:
		err = cluster.MoveLeader(ctx, state.Member(step.Process.Name), state.Member(step.Successor))
	case Restart:
		err = runtime.Restart(ctx, step.Process)
	case Remove:
		seat, _ := state.Seat(step.Process.Name)
		err = cluster.Remove(ctx, state[0].Member, step.Process.Name, seat)
	case Done, Wait:
	}
	return step, err
}
