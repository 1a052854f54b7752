package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/etcdctl"
	"github.com/shardplane/shardplane/internal/cli/request"
)

func newEtcdctl() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "etcdctl " + targetUsage + " --shard NAME [--member NAME]... -- ARGUMENTS",
		Short: "Run etcdctl, which is built in, against a shard",
		Long: `Run etcdctl, which is built in, against a shard.

Its endpoints are the shard's members, and it may read and write everything.
Its input, output and exit status are passed through. No key is written to disk.`,
		Example: `  shardplane etcdctl demo -n demo --shard events -- endpoint status -w table
  shardplane etcdctl demo -n demo --shard default --member etcd-1 -- snapshot save default.db
  shardplane etcdctl --dir ./demo --shard leases -- get /registry --prefix --keys-only`,
	}
	target, shard := targetFlags(cmd), shardFlag(cmd)
	must(cmd.MarkFlagRequired("shard"))
	limit := timeoutFlag(cmd, time.Minute)
	cmd.Flags().Lookup("timeout").Usage = "how long to look for the shard; etcdctl has its own --command-timeout"
	run := etcdctl.Command{Note: func(text string) { cmd.PrintErrln("note:", text) }}
	namesFlag(cmd, &run.Members, "member", "talk only to the member of this `NAME`; may be repeated")
	checkTarget := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		dash := cmd.ArgsLenAtDash()
		if dash < 0 || dash == len(args) {
			return errors.New("put etcdctl's arguments after --, as in: -- endpoint status")
		}
		run.Args = args[dash:]
		return errors.Join(checkTarget(cmd, args[:dash]), etcdctl.CheckArgs(run.Args))
	}
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) (err error) {
		if run.Shard, err = plane.Etcdctl(ctx, shard.String()); err != nil {
			return err
		}
		exit, err := run.Run(cmd.Context())
		if exit != 0 {
			return exitStatus(exit)
		}
		return err
	})
	return cmd
}
