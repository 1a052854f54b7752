package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	operator "github.com/shardplane/shardplane/control-plane-operator"
	"github.com/shardplane/shardplane/internal/progress"
)

func newInstall() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or update the CRD and the operator in the current cluster",
		Example: `  shardplane install
  shardplane install --dry-run > shardplane.yaml`,
		Args: cobra.NoArgs,
	}
	cluster, limit := clusterFlags(cmd), timeoutFlag(cmd, 5*time.Minute)
	cmd.Flags().Lookup("namespace").Usage = "the operator's namespace (default shardplane-system)"
	image := textFlag(cmd, "image", "", "the operator's `IMAGE` (default this release's)")
	mirror := textFlag(cmd, "image-mirror", "", "the `REGISTRY` from which planes pull upstream's images")
	dryRun := cmd.Flags().Bool("dry-run", false, "print the objects, offline, and install nothing")
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		options := operator.InstallOptions{Namespace: *cluster.Namespace, Image: image.String(), ImageMirror: mirror.String()}
		if *dryRun {
			return operator.WriteManifests(cmd.OutOrStdout(), options)
		}
		config, err := restConfig(cluster)
		if err != nil {
			return err
		}
		ctx, cancel := limit.apply(cmd.Context())
		defer cancel()
		display := progress.New(cmd.ErrOrStderr())
		err = operator.Install(ctx, config, options, display.Step)
		if display.End(err); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "the operator is ready")
		return err
	})
	return cmd
}
