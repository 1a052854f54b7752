package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/local/supervisor"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/version"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this release, and the versions that it runs",
		Args:  cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "shardplane %s (%s, %s/%s)\nimage: %s\ndefault Kubernetes: %s\nlocal etcd: %s\n",
				version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH, version.Image(), record.DefaultVersion, supervisor.EtcdVersion())
			return err
		}),
	}
}
