package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/plane/status"
)

func newPlan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan " + targetUsage + " -f FILE",
		Short: "Show which kinds an edit would move, how much that is, and how long it should take",
		Long: `Show which kinds an edit would move, how much that is, and how long it should take.

It only reads. It fails if the plane would refuse the edit, as when a shard lacks the room.`,
		Example: "  shardplane plan demo -n demo -f plane.yaml",
	}
	target, path, format := targetFlags(cmd), fileFlag(cmd), formatFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		file, err := readSpec(cmd, path)
		if err != nil {
			return err
		}
		plane, err := target.open(args)
		if err != nil {
			return err
		}
		forecast, err := plane.Plan(cmd.Context(), file)
		switch {
		case err != nil:
		case *format == jsonFormat:
			err = status.WriteJSON(cmd.OutOrStdout(), forecast)
		default:
			err = forecast.WriteText(cmd.OutOrStdout())
		}
		if err == nil && forecast.Blocked != "" {
			return errors.New("the move would not begin: " + forecast.Blocked)
		}
		return err
	})
	return cmd
}
