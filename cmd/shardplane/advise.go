package main

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/advise"
	"github.com/shardplane/shardplane/internal/etcd/load"
)

func newAdvise() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "advise " + gaugeUsage,
		Short: "Measure the load, and print the shards that suit it, with the reasons",
		Long: `Measure the load, and print the shards that suit it, with the reasons. It only reads.

The result goes under spec.etcd.managed. Run it while the cluster is busy.`,
		Example: `  shardplane advise demo -n demo --window 5m
  shardplane advise --endpoints https://127.0.0.1:2379 --cacert ca.crt --cert client.crt --key client.key`,
	}
	// Each node renews its Lease once in this time.
	gauge := gaugeFlags(cmd, 10*time.Second)
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		var spec *v1alpha1.HostedControlPlaneSpec
		sample, err := gauge.firstSample(cmd, args, func(target load.Target) error {
			spec = target.Spec
			return advise.Check(spec)
		})
		if err != nil {
			return err
		}
		advice, err := advise.For(sample, spec)
		if err != nil {
			return err
		}
		block, err := advice.YAML()
		if err != nil {
			return err
		}
		_, err = io.WriteString(cmd.OutOrStdout(), block)
		return err
	})
	return cmd
}
