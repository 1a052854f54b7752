package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/plane/status"
)

func newRolloutUndo() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo NAME [-n NAMESPACE] --shard NAME [--to-revision N]",
		Short: "Put a shard's members back on an earlier pod template",
		Long: `Put a shard's members back on an earlier pod template.

The spec stays as it is. The operator keeps the earlier template until the spec
changes that shard's pods again.`,
		Example: `  shardplane rollout undo demo -n demo --shard leases
  shardplane rollout undo demo -n demo --shard default --to-revision 3`,
	}
	target, limit, wait := targetFlags(cmd), timeoutFlag(cmd, rolloutTimeout), waitFlag(cmd)
	shard := shardFlag(cmd)
	must(cmd.MarkFlagRequired("shard"))
	must(cmd.Flags().MarkHidden("dir"))
	to := revisionFlag(cmd, "to-revision", "the revision `N` to run (default the one before the latest change)")
	cmd.RunE = limit.action(func(ctx context.Context, args []string) error {
		plane, err := target.openInCluster(args, noLocalHistory)
		if err != nil {
			return err
		}
		parts := status.Parts{Shards: []string{shard.String()}}
		before, err := selectRollouts(ctx, request.Plane{Target: plane}, parts)
		if err != nil {
			return err
		}
		warnOfLoss(cmd, before[0])
		asked, number, err := plane.Undo(ctx, shard.String(), int64(*to))
		if err != nil {
			return err
		}
		if !*wait {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "shard %s: asked for revision %d\n", shard, number)
			return err
		}
		cmd.PrintErrf("Asking for revision %d of shard %s\n", number, shard)
		answer, err := plane.AwaitUndo(ctx, shard.String(), asked)
		if err != nil {
			return err
		}
		cmd.PrintErrln("note:", answer)
		return follow(ctx, cmd, request.Plane{Target: plane}, parts)
	})
	return cmd
}
