package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/plane/status"
)

func newRolloutStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status " + targetUsage,
		Short: "Wait until the shards and the other components run the spec",
		Long: `Wait until the shards and the other components run the spec.

It succeeds once each is Complete, or Held by its update strategy or a pause.
It fails as soon as one is Stalled, and says why.`,
		Example: `  shardplane rollout status demo -n demo
  shardplane rollout status demo -n demo --shard events --watch=false`,
	}
	target, limit, parts := targetFlags(cmd), timeoutFlag(cmd, rolloutTimeout), partsFlags(cmd)
	watch := cmd.Flags().BoolP("watch", "w", true, "follow the rollout to its end")
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) error {
		if *watch {
			return follow(ctx, cmd, plane, *parts)
		}
		rollouts, err := selectRollouts(ctx, plane, *parts)
		return errors.Join(err, status.WriteRollouts(cmd.OutOrStdout(), rollouts), status.Stalled(rollouts))
	})
	return cmd
}
