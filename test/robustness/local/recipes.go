package local

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/history"
)

// strike injects a fault into a whole shard. The ordinal is of the member that the schedule drew.
type strike func(ctx context.Context, s Shard, ordinal int) (robustness.Evidence, error)

// Recipes are all faults of a local plane. Those that heal quickly are drawn more often.
func (p Plane) Recipes() []robustness.Recipe {
	type losses = map[string]history.Loss
	anyShard, ofThree := []string{Persistent, Memory, Single}, []string{Persistent, Memory}
	coldStart := robustness.Fault{MayLose: losses{Memory: history.Everything, Single: history.Everything}, RestartsAPIServer: true}
	var harmless robustness.Fault
	losing := func(shard string, loss history.Loss) robustness.Fault {
		return robustness.Fault{MayLose: losses{shard: loss}}
	}
	var ofRouter []robustness.Recipe
	if p.Routed {
		anyShard, ofThree = append(anyShard, Custom), append(ofThree, Custom)
		ofRouter = []robustness.Recipe{
			p.recipe("kill-router", 6, p.killRouter, harmless, Custom),
			p.recipe("freeze-router", 3, p.freezeRouter, harmless, Custom),
			p.recipe("lose-answers", 3, p.loseAnswers, harmless, Custom),
			p.recipe("lose-custom-quorum", 1, p.loseQuorum, losing(Custom, history.ThisRound), Custom),
		}
	}
	return append([]robustness.Recipe{
		p.recipe("kill-member", 6, p.killMember, harmless, anyShard...),
		p.recipe("kill-leader", 5, p.killLeader, harmless, ofThree...),
		p.recipe("freeze-member", 3, p.freezeMember, harmless, anyShard...),
		p.recipe("wipe-member", 3, wipeMember, harmless, ofThree...),
		p.recipe("corrupt-database", 1, corruptDatabase, harmless, ofThree...),
		p.recipe("corrupt-log", 1, corruptLog, harmless, ofThree...),
		p.recipe("alter-value", 1, alterValue, harmless, ofThree...),
		p.recipe("corrupt-alarm", 1, raiseCorrupt, harmless, ofThree...),
		p.recipe("fill-history", 3, fillHistory, harmless, anyShard...),
		p.recipe("wipe-single-memory", 5, wipeAll, losing(Single, history.Everything), Single),
		p.recipe("wipe-memory-majority", 1, wipeMajority, losing(Memory, history.Everything), Memory),
		p.recipe("wipe-memory-all", 1, wipeAll, losing(Memory, history.Everything), Memory),
		p.recipe("lose-quorum", 1, p.loseQuorum, losing(Persistent, history.ThisRound), Persistent),
		p.recipe("kill-apiserver", 1, p.killAPIServer, robustness.Fault{RestartsAPIServer: true}, Persistent),
		p.recipe("kill-supervisor", 1, p.killSupervisor, coldStart, Persistent),
		p.recipe("kill-supervisor-healing", 1, p.killSupervisorHealing, coldStart, Persistent),
	}, ofRouter...)
}

// Only returns the named recipes, each once in a deck.
func (p Plane) Only(kinds ...string) (recipes []robustness.Recipe, err error) {
	all := p.Recipes()
	for _, kind := range kinds {
		i := slices.IndexFunc(all, func(r robustness.Recipe) bool { return r.Kind == kind })
		if i < 0 {
			return nil, fmt.Errorf("no fault is called %q; docs/internals/robustness.md lists them", kind)
		}
		all[i].Weight = 1
		recipes = append(recipes, all[i])
	}
	return recipes, nil
}

// recipe draws one of the shards and a member of it, for a fault that may do what allowed says.
func (p Plane) recipe(kind string, weight int, inject strike, allowed robustness.Fault, shards ...string) robustness.Recipe {
	return robustness.Recipe{Kind: kind, Weight: weight, Draw: func(random *rand.Rand) robustness.Fault {
		shard, ordinal := shards[random.IntN(len(shards))], random.IntN(3)
		if shard == Single {
			ordinal = 0
		}
		fault := allowed
		fault.Victim = fmt.Sprintf("shard %s, draw %d", shard, ordinal)
		fault.Inject = func(ctx context.Context) (robustness.Evidence, error) {
			s, err := p.Shard(ctx, shard)
			if err != nil {
				return nil, err
			}
			// What earlier faults left would fill the disk, and pass for evidence of this one.
			for _, m := range s.Members {
				if err := clearSetAside(m); err != nil {
					return nil, err
				}
			}
			return inject(ctx, s, ordinal)
		}
		return fault
	}}
}
