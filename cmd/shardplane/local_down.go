package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/local"
)

func newLocalDown() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "down --dir DIR",
		Short:   "Stop every process of a plane, and keep its data",
		Example: "  shardplane local down --dir ./demo",
		Args:    cobra.NoArgs,
	}
	dir := dirFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		display := progress.New(cmd.ErrOrStderr())
		wasRunning, err := local.Down(cmd.Context(), dir.String(), display)
		if display.End(err); err != nil {
			return err
		}
		verdict := "was not running"
		if wasRunning {
			verdict = "is stopped"
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "the plane %s; its data is in %s\n", verdict, dir)
		return err
	})
	return cmd
}
