package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/status"
)

const (
	rolloutTimeout = 30 * time.Minute
	noLocalHistory = "a local plane keeps no revisions; to go back, run `shardplane local up -f FILE --dir DIR` with the earlier spec"
)

func newRollout() *cobra.Command {
	return group(&cobra.Command{
		Use:   "rollout",
		Short: "Follow, list and undo the changes to a plane's pods, or restart them",
	}, newRolloutStatus(), newRolloutHistory(), newRolloutUndo(), newRolloutRestart())
}

func partsFlags(cmd *cobra.Command) *status.Parts {
	parts := new(status.Parts)
	namesFlag(cmd, &parts.Shards, "shard", "only the shard of this `NAME`; may be repeated")
	namesFlag(cmd, &parts.Components, "component", "only the component of this `NAME`, such as kube-apiserver; may be repeated")
	must(cmd.RegisterFlagCompletionFunc("shard", completeShard))
	must(cmd.RegisterFlagCompletionFunc("component", cobra.FixedCompletions(
		[]string{kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler, plane.TunnelService, plane.RelayService}, cobra.ShellCompDirectiveNoFileComp)))
	return parts
}

func waitFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("wait", true, "follow the rollout to its end")
}

func selectRollouts(ctx context.Context, plane request.Plane, parts status.Parts) ([]status.Rollout, error) {
	all, err := plane.Rollouts(ctx)
	if err != nil {
		return nil, err
	}
	return parts.Select(all)
}

// follow waits for the parts' rollouts, and prints how they ended.
func follow(ctx context.Context, cmd *cobra.Command, plane request.Plane, parts status.Parts) error {
	display := progress.New(cmd.ErrOrStderr())
	follower := status.Follower{Observe: plane.Rollouts, Step: display.Step, Bar: display.Bar, Interval: plane.PollInterval(), Patience: 30 * time.Second}
	rollouts, err := follower.Follow(ctx, parts)
	display.End(err)
	return errors.Join(err, status.WriteRollouts(cmd.OutOrStdout(), rollouts))
}

func warnOfLoss(cmd *cobra.Command, r status.Rollout) {
	if r.LosesData {
		cmd.PrintErrf("warning: %s is one member in memory, so its data ends with the restart\n", r.Subject())
	}
}
