package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/request"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status " + targetUsage,
		Short: "Show a plane's conditions, and the health and size of each shard",
		Example: `  shardplane status demo -n demo
  shardplane status --dir ./demo -o json`,
	}
	target, limit := targetFlags(cmd), timeoutFlag(cmd, time.Minute)
	format := formatFlag(cmd)
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) error {
		status, err := plane.Status(ctx)
		switch {
		case err != nil:
			return err
		case *format == jsonFormat:
			return status.WriteJSON(cmd.OutOrStdout())
		}
		return status.WriteText(cmd.OutOrStdout())
	})
	return cmd
}
