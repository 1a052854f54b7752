package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/test/robustness/local"
)

// healLimit ends a run that does not heal.
const healLimit = 5 * time.Minute

// healing is a fault beside the nearest thing that needs no healing.
type healing struct {
	what, baselineIs string
	shard            string
	fault, baseline  healSide
}

type healSide struct {
	// quota is that of every shard.
	quota string
	run   func(context.Context, patient) (time.Duration, error)
}

var healings = []healing{
	{
		what: "a wiped member of three votes again, at 100 MB", baselineIs: "restarted with its data", shard: local.Persistent,
		fault: healSide{"256Mi", memberVotes(os.RemoveAll)}, baseline: healSide{"256Mi", memberVotes(nil)},
	},
	{
		what: "a wiped memory shard of one takes writes", baselineIs: "restarted with its data", shard: local.Single,
		fault: healSide{"256Mi", shardTakesWrites(os.RemoveAll)}, baseline: healSide{"256Mi", shardTakesWrites(nil)},
	},
	{
		what: "a wiped memory shard of three takes writes", baselineIs: "restarted with its data", shard: local.Memory,
		fault: healSide{"256Mi", shardTakesWrites(os.RemoveAll)}, baseline: healSide{"256Mi", shardTakesWrites(nil)},
	},
	{
		what: "NOSPACE from 128 MiB of history clears", baselineIs: "compacted, and `shardplane defrag`", shard: local.Persistent,
		fault: healSide{"128Mi", alarmClears}, baseline: healSide{"256Mi", defragByHand(128 << 20)},
	},
}

// heal uses the robustness suite's plane, which has a shard of each sort.
func (b bench) heal(ctx context.Context) error {
	rows := []string{"\thealed\tbaseline\tratio\tthe baseline is"}
	for _, h := range healings {
		var healed, baseline samples
		if err := b.inTurn(h.what, b.healOnce(ctx, h.shard, h.fault, &healed), b.healOnce(ctx, h.shard, h.baseline, &baseline)); err != nil {
			return fmt.Errorf("%s: %w", h.what, err)
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%.2f\t%s",
			h.what, healed.format(1), baseline.format(1), healed.median()/baseline.median(), h.baselineIs))
	}
	return printTable("Seconds from a fault until", rows...)
}

func (b bench) healOnce(ctx context.Context, shard string, side healSide, seconds *samples) func() error {
	return func() error {
		spec := filepath.Join(b.work, "heal.yaml")
		if err := os.WriteFile(spec, []byte(strings.ReplaceAll(local.Spec, local.Quota, side.quota)), 0o600); err != nil {
			return err
		}
		return b.measure(ctx, spec, func(p *layout.Plane, _ time.Duration) error {
			ctx, cancel := context.WithTimeout(ctx, healLimit)
			defer cancel()
			patient, err := newPatient(ctx, local.Plane{CLI: b.cli, Dir: string(p.Dir)}, shard)
			if err != nil {
				return err
			}
			took, err := side.run(ctx, patient)
			*seconds = append(*seconds, took.Seconds())
			return err
		})
	}
}
