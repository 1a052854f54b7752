//go:build e2e

package e2e

import "testing"

// TestBackups follows three planes side by side, which share an S3 server.
func TestBackups(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	v := newVault(t)
	story := func(name string, steps ...step) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newHosted(t, "testdata/small.yaml").live(t, steps)
		})
	}
	lost := &disaster{vault: v}
	story("disaster",
		step{name: "is backed up to S3 under writes", run: lost.backsUp},
		step{name: "loses its namespace and volumes", run: lost.losesEverything},
		step{name: "starts no etcd with the wrong identity", run: lost.wrongIdentityHolds},
		step{name: "comes back in another layout with a founder late", run: lost.comesBack},
		step{name: "is not restored again by a restart", run: lost.restartKeepsData},
		step{name: "is untouched by a damaged backup", run: lost.damageChangesNothing},
		step{name: "is restored in place while operator and reader are killed", run: lost.restoresInPlace},
		step{name: "refuses a stale confirmation", run: lost.staleRequestIsRefused},
		step{name: "moves a kind afterwards", run: lost.movesAfterwards},
	)
	scheduled := &routine{vault: v}
	story("schedule",
		step{name: "keeps the newest on a claim", run: scheduled.keepsTheNewest},
		step{name: "is overdue while the claim is unwritable or missing", run: scheduled.turnsOverdue},
		step{name: "is not written to between backups", run: scheduled.restsBetween},
		step{name: "waits for a move", run: scheduled.waitsForMove},
		step{name: "is restored from the claim", run: scheduled.restoresFromClaim},
		step{name: "is backed up to a directory", run: scheduled.backsUpToDirectory},
	)
	moved := newJourney(t, v)
	story("relocation",
		step{name: "is imported by restoreSnapshotURL and split", run: moved.isImported},
		step{name: "goes to a laptop", run: moved.goesToLaptop},
		step{name: "comes back into another namespace", run: moved.comesBack},
	)
}
