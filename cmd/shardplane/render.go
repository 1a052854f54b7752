package main

import (
	"bytes"

	"github.com/spf13/cobra"

	operator "github.com/shardplane/shardplane/control-plane-operator"
)

func newRender() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render -f FILE [--plane FILE]",
		Short: "Print the objects that the operator would make for a plane or an add-on, offline",
		Example: `  shardplane render -f plane.yaml
  shardplane render -f addon.yaml --plane plane.yaml`,
		Args: cobra.NoArgs,
	}
	flags := newSpecFlags(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		file, err := flags.read(cmd)
		if err != nil {
			return err
		}
		var out bytes.Buffer // so that a failure prints no objects
		if file.Plane != nil {
			if err := operator.Render(&out, file.Plane); err != nil {
				return err
			}
		}
		if err := flags.renderAddOns(cmd, file, &out); err != nil {
			return err
		}
		_, err = out.WriteTo(cmd.OutOrStdout())
		return err
	})
	return cmd
}
