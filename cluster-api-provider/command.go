// Package provider is Shardplane's control plane provider for Cluster API: the program, and the files that clusterctl installs it from.
package provider

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/shardplane/shardplane/cluster-api-provider/internal/controller"
	"github.com/shardplane/shardplane/internal/version"
)

type options struct {
	controller.Options
	leaderElect             bool
	metricsAddr, healthAddr string
}

// Command returns the program.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:               "cluster-api-provider",
		Short:             "Run a HostedControlPlane for each ShardplaneControlPlane",
		Version:           version.String(),
		Args:              cobra.NoArgs,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE:              func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Namespace, "namespace", "", "serve only the Clusters of this namespace (default all)")
	flags.StringVar(&o.WatchFilter, "watch-filter", "", "serve only the objects whose label cluster.x-k8s.io/watch-filter has this value")
	flags.BoolVar(&o.leaderElect, "leader-elect", false, "act only while holding the Lease in the pod's namespace")
	flags.StringVar(&o.metricsAddr, "metrics-bind-address", "0", `where to serve /metrics, or "0"`)
	flags.StringVar(&o.healthAddr, "health-probe-bind-address", "0", `where to serve /healthz, or "0"`)
	return cmd
}

func (o *options) run(ctx context.Context) error {
	log := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))
	ctrl.SetLogger(log)
	klog.SetLogger(log)
	config, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("no management cluster: %w", err)
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                        controller.NewScheme(),
		Cache:                         o.CacheOptions(),
		Client:                        client.Options{Cache: &client.CacheOptions{DisableFor: controller.Uncached}},
		Metrics:                       metricsserver.Options{BindAddress: o.metricsAddr},
		HealthProbeBindAddress:        o.healthAddr,
		LeaderElection:                o.leaderElect,
		LeaderElectionID:              "cluster-api-provider-shardplane",
		LeaderElectionReleaseOnCancel: true,
	})
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the cluster needs Shardplane and Cluster API first: %w", err)
	} else if err != nil {
		return err
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), controller.Setup(mgr)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
