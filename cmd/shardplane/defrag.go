package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/cli/request"
)

func newDefrag() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "defrag " + targetUsage + " --shard NAME",
		Short: "Defragment a shard now, one member at a time and the leader last",
		Example: `  shardplane defrag demo -n demo --shard events
  shardplane defrag --dir ./demo --shard default`,
	}
	target, limit := targetFlags(cmd), timeoutFlag(cmd, 30*time.Minute)
	shard := shardFlag(cmd)
	must(cmd.MarkFlagRequired("shard"))
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) error {
		display := progress.New(cmd.ErrOrStderr())
		summary, err := plane.Defrag(ctx, shard.String(), display.Step)
		if display.End(err); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), summary)
		return err
	})
	return cmd
}
