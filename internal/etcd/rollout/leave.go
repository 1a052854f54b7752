package rollout

import (
	"slices"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// leave picks the next step that takes the leaving members out. The first member stays.
func leave(state etcdcluster.State, leaving []Process) Step {
	first := state[0]
	if !first.Healthy || state.Split() {
		return Step{Action: Wait, Reason: state.Problems()}
	}
	listed := slices.DeleteFunc(slices.Clone(leaving), func(p Process) bool {
		_, found := state.Seat(p.Name)
		return !found
	})
	if len(listed) == 0 {
		return Step{Action: Done}
	}
	for _, m := range state {
		if m.Leader && m.Healthy && m.Name != first.Name {
			return Step{Action: MoveLeader, Process: Process{Name: m.Name}, Successor: first.Name}
		}
	}
	// Of two voters both are needed, so one that is down must not be the one that is left.
	next := max(0, slices.IndexFunc(listed, func(p Process) bool { return !state.Member(p.Name).Healthy }))
	return Step{Action: Remove, Process: listed[next]}
}
