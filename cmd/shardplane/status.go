package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status " + targetUsage,
		Short: "Show a plane's conditions, and the health and size of each shard",
		Example: `  shardplane status demo -n demo
  shardplane status --dir ./demo -o json`,
	}
	target, limit := targetFlags(cmd), timeoutFlag(cmd, time.Minute)
	format := cmd.Flags().StringP("output", "o", "text", "the `FORMAT`: text or json")
	must(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp)))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *format != "text" && *format != "json" {
			return fmt.Errorf("--output takes text or json, not %q", *format)
		}
		return nil
	}
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		plane, err := target.open(args)
		if err != nil {
			return err
		}
		ctx, cancel := limit.apply(cmd.Context())
		defer cancel()
		status, err := plane.Status(ctx)
		switch {
		case err != nil:
			return err
		case *format == "json":
			return status.WriteJSON(cmd.OutOrStdout())
		}
		return status.WriteText(cmd.OutOrStdout())
	})
	return cmd
}
