package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/local"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

func newLocalEnv() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "env --dir DIR [--shard NAME]",
		Short: "Print export lines that point kubectl, and etcdctl, at a plane",
		Example: `  eval "$(shardplane local env --dir ./demo --shard events)"
  kubectl get namespaces
  etcdctl get /registry --prefix --keys-only`,
		Args: cobra.NoArgs,
	}
	dir := dirFlag(cmd)
	shard := textFlag(cmd, "shard", "", "also point etcdctl at the shard of this `NAME`")
	must(cmd.RegisterFlagCompletionFunc("shard", completeShard))
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		plane, err := local.Open(dir.String())
		if err != nil {
			return err
		}
		env, err := plane.Env(shard.String())
		if err != nil {
			return err
		}
		for _, v := range env {
			if _, err := fmt.Fprintf(cmd.OutOrStdout(), "export %s=%s\n", v.Name, runbook.ShellWord(v.Value)); err != nil {
				return err
			}
		}
		return nil
	})
	return cmd
}
