package main

import (
	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/local"
)

func newLocal() *cobra.Command {
	return group(&cobra.Command{
		Use:   "local",
		Short: "Run a plane as processes on this machine, with no cluster and no root",
	}, newLocalUp(), newLocalDown(), newLocalEnv())
}

// completeShard offers the shards of the plane in --dir.
func completeShard(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if dir := cmd.Flag("dir").Value.String(); dir != "" {
		if plane, err := local.Open(dir); err == nil {
			return plane.ShardNames(), cobra.ShellCompDirectiveNoFileComp
		}
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}
