package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	operator "github.com/shardplane/shardplane/control-plane-operator"
	"github.com/shardplane/shardplane/internal/cli/progress"
)

func newInstall() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or update the CRD and the operator in the current cluster",
		Example: `  shardplane install
  shardplane install --image-mirror registry.example.com --image-pull-secret registry
  shardplane install -n fleet-b --plane-selector fleet=b

  # Remove the operator, and leave the planes running
  shardplane install --dry-run --operator-only | kubectl delete -f -`,
		Args: cobra.NoArgs,
	}
	cluster, limit := clusterFlags(cmd), timeoutFlag(cmd, 5*time.Minute)
	cmd.Flags().Lookup("namespace").Usage = "the operator's namespace (default shardplane-system)"
	image := textFlag(cmd, "image", "", "the operator's `IMAGE` (default this release's)")
	mirror := textFlag(cmd, "image-mirror", "", "the `REGISTRY` of every image that is not named, the operator's own too")
	secret := textFlag(cmd, "image-pull-secret", "", "the `NAME` of a Secret in the operator's namespace, with which it and all planes pull images")
	selector := textFlag(cmd, "plane-selector", "", "the label `SELECTOR` of the planes that this operator takes (default all)")
	var options operator.InstallOptions
	cmd.Flags().Int32Var(&options.Replicas, "replicas", 1, "how many pods run the operator; one acts, and the others stand by")
	cmd.Flags().BoolVar(&options.Monitoring, "monitoring", false, "add the fleet's alerts and the operator's ServiceMonitor, for Prometheus Operator")
	cmd.Flags().BoolVar(&options.OperatorOnly, "operator-only", false, "leave out the namespace, the CRD and the priority classes")
	dryRun := cmd.Flags().Bool("dry-run", false, "print the objects, offline, and install nothing")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if options.Replicas < 1 {
			return fmt.Errorf("--replicas is %d; use 1 or more", options.Replicas)
		}
		return nil
	}
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		options.Namespace, options.Image, options.ImageMirror = *cluster.Namespace, image.String(), mirror.String()
		options.ImagePullSecret, options.PlaneSelector = secret.String(), selector.String()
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
