package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardplane/shardplane/internal/cli/remote"
)

func newList() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [-n NAMESPACE] [-l SELECTOR]",
		Short: "List the cluster's planes, and what needs attention in each",
		Example: `  shardplane list
  shardplane list -o wide
  shardplane list -l shardplane.io/wave=1 -o json`,
		Args: cobra.NoArgs,
	}
	cluster, limit, format := clusterFlags(cmd), timeoutFlag(cmd, time.Minute), formatFlag(cmd, wideFormat)
	cmd.Flags().Lookup("namespace").Usage = "list only this namespace (default all)"
	selector := textFlag(cmd, "selector", "l", "list only the planes whose labels match this `SELECTOR`")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if _, err := labels.Parse(selector.String()); err != nil {
			return fmt.Errorf("--selector takes labels such as team=a,shardplane.io/wave in (1,2): %w", err)
		}
		return nil
	}
	cmd.RunE = limit.action(func(ctx context.Context, _ []string) error {
		config, err := restConfig(cluster)
		if err != nil {
			return err
		}
		fleet, err := remote.List(ctx, config, *cluster.Namespace, selector.String())
		switch {
		case err != nil:
			return err
		case *format == jsonFormat:
			return fleet.WriteJSON(cmd.OutOrStdout())
		case *format == wideFormat:
			for _, lack := range remote.Measure(ctx, config, *cluster.Namespace, fleet) {
				cmd.PrintErrln("warning:", lack)
			}
		}
		defer cmd.PrintErrln(fleet.Tally())
		return fleet.WriteText(cmd.OutOrStdout(), time.Now())
	})
	return cmd
}
