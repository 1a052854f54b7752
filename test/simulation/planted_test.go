package simulation

import (
	"flag"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/test/internal/mutation"
)

var planted = flag.Bool("planted", false, "also run the sequences on builds with a fault planted in each")

// plantedFaults are listed by the breach that each must lead to.
var plantedFaults = map[string]mutation.Mutation{
	"has lost acknowledged writes": {
		File: "internal/reconcile/resize.go",
		Text: "resize.Follow(built, desired)", Replacement: "resize.Follow(built, desired); built.Storage = record.StorageOf(desired.Shard)",
	},
	"is restarted while another member is away": {
		File: "internal/reconcile/backlog.go",
		Text: "rollout.Process{InTransit: true}", Replacement: "rollout.Process{}",
	},
	"sees the data of shard s go back": {
		File: "internal/reconcile/order.go",
		Text: `if p.controllerLeft != "" {`, Replacement: "if false {",
	},
	"cannot read a Secret": {
		File: "internal/reconcile/encryption.go",
		Text: "p.laggingServers(applied))", Replacement: `"")`,
	},
}

// Without -planted, this only keeps a change of the source from going unnoticed until the next soak.
func TestPlantedFaultsAreCaught(t *testing.T) {
	for breach, fault := range plantedFaults {
		t.Run(breach, func(t *testing.T) {
			if fault.Source(t); !*planted {
				return
			}
			out, _ := fault.Go(t, "test", "./test/simulation", "-run", "Seeded").CombinedOutput() // it is to fail
			NewWithT(t).Expect(string(out)).To(MatchRegexp(`seed \d+: .*` + breach))
		})
	}
}
