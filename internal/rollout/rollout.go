// Package rollout restarts a shard's outdated members without costing it its quorum.
//
// Callers hold the shard's maintenance lock and call Advance until it is done. Each call observes
// afresh and takes at most one step, so a caller may die between any two.
package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/shardplane/shardplane/internal/etcdcluster"
)

// Runtime runs a shard's members, as pods or as processes.
type Runtime interface {
	// Processes describes each member that the shard should have.
	Processes(ctx context.Context) ([]Process, error)
	// Restart ends a member gracefully. It comes back with the newest configuration.
	Restart(ctx context.Context, p Process) error
}

// Process is the runtime's view of a member.
type Process struct {
	Name string
	// Instance tells this run of the member from the next, so that a restart never hits the wrong one.
	Instance string
	Outdated bool
	// Unready is true when the runtime counts the member as away, whatever etcd says.
	Unready bool
	// InTransit is true while the member is being stopped, or is missing.
	InTransit bool
	// Idle is true when etcd is not running and a restart would lose no data.
	Idle bool
}

// Action is the kind of a Step.
type Action string

// The actions.
const (
	Done       Action = "done"
	Wait       Action = "wait"
	MoveLeader Action = "move-leader"
	Restart    Action = "restart"
)

// Step is the one thing to do next.
type Step struct {
	Action Action
	// Process is the member to restart, or the leader that hands over to Successor.
	Process   Process
	Successor string
	// Reason says what a Wait is for.
	Reason string
}

func (s Step) String() string {
	switch s.Action {
	case Wait:
		return "waiting, because " + s.Reason
	case MoveLeader:
		return fmt.Sprintf("moving leadership from %s to %s", s.Process.Name, s.Successor)
	case Restart:
		return "restarting " + s.Process.Name
	default:
		return string(s.Action)
	}
}

// Next picks the next step.
func Next(state etcdcluster.State, processes []Process) Step {
	var outdated []Process
	for _, p := range slices.Backward(processes) {
		if p.InTransit {
			// It may still answer, and would count as a member that the shard has.
			return Step{Action: Wait, Reason: p.Name + " is restarting"}
		}
		if p.Outdated {
			outdated = append(outdated, p)
		}
	}
	if len(outdated) == 0 {
		return Step{Action: Done}
	}
	turn := func(p Process) int {
		switch {
		case p.Unready:
			return 0 // a disruption budget would let no other go
		case state.Member(p.Name).Leader:
			return 2 // so that leadership moves once
		}
		return 1
	}
	slices.SortStableFunc(outdated, func(a, b Process) int { return turn(a) - turn(b) })
	for _, p := range outdated {
		member := state.Member(p.Name)
		if p.Idle && !member.Answers {
			return Step{Action: Restart, Process: p}
		}
		if !state.CanSpare(p.Name) {
			continue
		}
		if successor, found := state.Successor(); found && member.Leader {
			return Step{Action: MoveLeader, Process: p, Successor: successor.Name}
		}
		return Step{Action: Restart, Process: p}
	}
	return Step{Action: Wait, Reason: state.Problems()}
}

// Advance observes the shard, takes the next step and returns it.
func Advance(ctx context.Context, cluster etcdcluster.Cluster, runtime Runtime) (Step, error) {
	// Processes come first: one that is replaced after this look no longer answers in the next.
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
	case Done, Wait:
	}
	return step, err
}
