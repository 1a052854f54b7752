// Command auditlog is an add-on that stores a kube-apiserver's audit events. One program is its
// operator, its store, the store's proxy, and the gate and the Job of its migration.
package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/shardplane/shardplane/examples/auditlog/operator"
	"github.com/shardplane/shardplane/support/stateful/migration"
)

func main() {
	migration.Main()

	root := &cobra.Command{Use: "auditlog", Short: "Store a kube-apiserver's audit events", SilenceUsage: true}
	root.AddCommand(operatorCommand(), storeCommand(), proxyCommand())
	if root.ExecuteContext(signals.SetupSignalHandler()) != nil {
		os.Exit(1)
	}
}

func command(name, short string, run func(context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context()) },
	}
}

func operatorCommand() *cobra.Command {
	var namespace, image string
	cmd := command("operator", "Run the AuditLogs of one namespace", func(ctx context.Context) error {
		cluster, err := config.GetConfig()
		if err != nil {
			return err
		}
		return operator.Run(ctx, cluster, namespace, image)
	})
	cmd.Flags().StringVar(&namespace, "namespace", "", "the namespace to watch")
	cmd.Flags().StringVar(&image, "image", "", "the image of an AuditLog that names none")
	_, _ = cmd.MarkFlagRequired("namespace"), cmd.MarkFlagRequired("image")
	return cmd
}
