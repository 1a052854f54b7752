package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newConvert() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Print a HyperShift manifest as a HostedControlPlane, offline",
		Long: `Print HyperShift's HostedCluster or HostedControlPlane as a HostedControlPlane of Shardplane's.

Notes on stderr name each field that was dropped, and what to set in its place. If the
result would not be valid, it prints only the problems.`,
		Example: `  shardplane convert -f hostedcluster.yaml > plane.yaml
  kubectl get hostedcluster demo -n clusters -o yaml | shardplane convert -f -`,
		Args: cobra.NoArgs,
	}
	path := fileFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		file, err := readFile(cmd, path, nil)
		if err != nil {
			return err
		}
		if file.Conversion == nil {
			return fmt.Errorf("plane %s is already a HostedControlPlane of Shardplane's; use the file as it is", file.Plane.Name)
		}
		printNotes(cmd, file)
		if err := checkCreate(cmd, file); err != nil {
			return err
		}
		if namespace := file.Plane.Namespace; namespace != "" {
			cmd.PrintErrf("note: each plane needs its own namespace; change metadata.namespace if others share %s\n", namespace)
		}
		_, err = cmd.OutOrStdout().Write(file.Conversion.YAML)
		return err
	})
	return cmd
}
