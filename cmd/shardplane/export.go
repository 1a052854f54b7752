package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/support/component"
)

func newExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export NAME [-n NAMESPACE] [--secrets]",
		Short: "Print a plane's objects, fit to apply in another cluster",
		Long: `Print a plane's objects, fit to apply in another cluster.

An export is not a backup: it holds no etcd data, and no keys without --secrets.
Where those are missing the copy stops and says so. It never starts empty.`,
		Example: `  shardplane export demo -n demo --secrets > demo.yaml
  kubectl --context other apply -f demo.yaml`,
	}
	target, limit := targetFlags(cmd), timeoutFlag(cmd, 2*time.Minute)
	must(cmd.Flags().MarkHidden("dir"))
	secrets := cmd.Flags().Bool("secrets", false, "also print the Secrets, with the plane's private keys")
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		plane, err := target.openInCluster(args, "a local plane has no objects to export; `shardplane render` shows those that its spec would have in a cluster")
		if err != nil {
			return err
		}
		ctx, cancel := limit.apply(cmd.Context())
		defer cancel()
		export, err := plane.Export(ctx, *secrets)
		if err != nil {
			return err
		}
		for _, note := range export.Notes {
			cmd.PrintErrln("note:", note)
		}
		return component.WriteYAML(cmd.OutOrStdout(), export.Objects)
	})
	return cmd
}
