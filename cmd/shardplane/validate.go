package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func newValidate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate -f FILE [--old FILE]",
		Short: "Check a spec offline, by the rules that a cluster would apply",
		Example: `  shardplane validate -f plane.yaml
  git show HEAD:plane.yaml | shardplane validate -f plane.yaml --old -`,
		Args: cobra.NoArgs,
	}
	path := fileFlag(cmd)
	oldPath := textFlag(cmd, "old", "", "also check that the plane in `FILE` may be changed into this one")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *path == "-" && *oldPath == "-" {
			return errors.New("only one of -f and --old can read standard input")
		}
		return nil
	}
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		file, err := readSpec(cmd, path)
		if err != nil {
			return err
		}
		verdict := "is valid"
		if *oldPath != "" {
			old, err := readFile(cmd, oldPath)
			if err != nil {
				return fmt.Errorf("--old: %w", err)
			}
			if err := file.CheckUpdate(old); err != nil {
				return err
			}
			verdict += ", and so is the change"
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "plane", file.Plane.Name, verdict)
		return err
	})
	return cmd
}
