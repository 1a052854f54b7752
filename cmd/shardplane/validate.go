package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func newValidate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate -f FILE [--old FILE] [--plane FILE]",
		Short: "Check a plane or an add-on offline, by the rules that a cluster would apply",
		Example: `  shardplane validate -f plane.yaml
  git show HEAD:plane.yaml | shardplane validate -f plane.yaml --old -
  shardplane validate -f addon.yaml --plane plane.yaml`,
		Args: cobra.NoArgs,
	}
	flags := newSpecFlags(cmd)
	oldPath := textFlag(cmd, "old", "", "also check that the plane in `FILE` may be changed into this one")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *flags.path == "-" && *oldPath == "-" {
			return errors.New("only one of -f and --old can read standard input")
		}
		return nil
	}
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		file, err := flags.read(cmd)
		if err != nil {
			return err
		}
		var verdicts string
		switch {
		case file.Plane != nil:
			verdicts, err = validatePlane(cmd, file, oldPath)
		case *oldPath != "":
			err = errors.New("--old compares planes, and the file of -f has none")
		}
		if err := errors.Join(err, flags.renderAddOns(cmd, file, io.Discard)); err != nil {
			return err
		}
		for _, addOn := range file.AddOns {
			verdicts += "add-on " + addOn.Name + " is valid\n"
		}
		_, err = io.WriteString(cmd.OutOrStdout(), verdicts)
		return err
	})
	return cmd
}

func validatePlane(cmd *cobra.Command, file *manifest.File, oldPath *text) (verdict string, _ error) {
	verdict = "plane " + file.Plane.Name + " is valid"
	if *oldPath == "" {
		return verdict + "\n", checkCreate(cmd, file)
	}
	old, err := readFile(cmd, oldPath, nil)
	if err != nil {
		return "", fmt.Errorf("--old: %w", err)
	}
	return verdict + ", and so is the change\n", file.CheckUpdate(old)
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
