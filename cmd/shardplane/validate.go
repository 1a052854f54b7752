package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/plane/record"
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
			old, err := readFile(cmd, oldPath, nil)
			if err != nil {
				return fmt.Errorf("--old: %w", err)
			}
			if err := file.CheckUpdate(old); err != nil {
				return err
			}
			verdict += ", and so is the change"
		} else if err := checkCreate(cmd, file); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "plane", file.Plane.Name, verdict)
		return err
	})
	return cmd
}

// checkCreate only warns about a plane that starts from earlier data, which may have had the same kinds in memory.
func checkCreate(cmd *cobra.Command, file *manifest.File) error {
	hcp := file.Plane
	if hcp.Spec.Restore == nil && !hcp.Spec.AdoptRetainedData && hcp.Annotations[kubestore.DataAnnotation] == "" {
		return file.CheckCreate()
	}
	for _, e := range record.Unacknowledged(&hcp.Spec, nil) {
		cmd.PrintErrf("warning: %s: is required unless the plane's data had these kinds in memory; %s\n", e.Field, e.Detail)
	}
	return nil
}
