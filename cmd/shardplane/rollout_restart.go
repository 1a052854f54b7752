package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/plane/status"
)

func newRolloutRestart() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart " + targetUsage + " [--shard NAME]... [--component NAME]...",
		Short: "Restart shards and other components, in an order that keeps them serving",
		Long: `Restart shards and other components, in an order that keeps them serving.

Without a name it restarts all, except a shard of one member in memory: a
restart ends its data, so it must be named with --shard.`,
		Example: `  shardplane rollout restart demo -n demo
  shardplane rollout restart demo -n demo --shard leases --component kube-scheduler`,
	}
	target, limit, parts, wait := targetFlags(cmd), timeoutFlag(cmd, rolloutTimeout), partsFlags(cmd), waitFlag(cmd)
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) error {
		rollouts, err := selectRollouts(ctx, plane, *parts)
		if err != nil {
			return err
		}
		var chosen []status.Rollout
		for _, r := range rollouts {
			if r.Move != nil {
				continue
			}
			if r.LosesData && parts.All() {
				cmd.PrintErrf("note: %s is left alone, because it is one member in memory and a restart ends its data; name it with --shard to restart it\n", r.Subject())
				continue
			}
			warnOfLoss(cmd, r)
			chosen = append(chosen, r)
		}
		if err := plane.Restart(ctx, chosen); err != nil {
			return err
		}
		if *wait {
			return follow(ctx, cmd, plane, status.PartsOf(chosen))
		}
		for _, r := range chosen {
			if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s: asked to restart\n", r.Subject()); err != nil {
				return err
			}
		}
		return nil
	})
	return cmd
}
