package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/local"
)

func newRecover() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover " + targetUsage + " --shard NAME",
		Short: "Rebuild a shard that has lost its quorum for good",
		Long: `Rebuild a shard that has lost its quorum for good, from the member that has the newest data.

Any write that only the lost members had is gone, and watchers list again. Each member's former
data is set aside on its volume. A shard that has a quorum is left as it is.

So is one with a volume that is merely out of reach, which may hold the newest data. If that is gone
for good, name the member to rebuild from. Where no volume is in reach, --from empty deletes one.`,
		Example: `  shardplane recover demo -n demo --shard default
  shardplane recover --dir ./demo --shard leases --from etcd-leases-1`,
	}
	target, limit := targetFlags(cmd), timeoutFlag(cmd, 30*time.Minute)
	shard := shardFlag(cmd)
	must(cmd.MarkFlagRequired("shard"))
	from := textFlag(cmd, "from", "", "the `MEMBER` to rebuild it from, or "+v1alpha1.RecoverEmpty+" to start it with no data (default the newest)")
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) error {
		display := progress.New(cmd.ErrOrStderr())
		rebuild := plane.Recover
		if stoppable, is := plane.Target.(*local.Plane); is {
			rebuild = stoppable.Recover
		}
		summary, err := rebuild(ctx, shard.String(), cmp.Or(from.String(), v1alpha1.RecoverFromNewest), display.Step)
		if display.End(err); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "shard %s: %s\n", shard, summary)
		return err
	})
	return cmd
}
