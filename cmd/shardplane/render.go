package main

import (
	"github.com/spf13/cobra"

	operator "github.com/shardplane/shardplane/control-plane-operator"
)

func newRender() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "render -f FILE",
		Short:   "Print the objects that the operator would make for a spec, offline",
		Example: "  shardplane render -f plane.yaml",
		Args:    cobra.NoArgs,
	}
	path := fileFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		file, err := readSpec(cmd, path)
		if err != nil {
			return err
		}
		return operator.Render(cmd.OutOrStdout(), file.Plane)
	})
	return cmd
}
