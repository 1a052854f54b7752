package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/credentials/rotate"
)

func newRotate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate " + targetUsage + " (--authority NAME... | --all | --confirm | --encryption-key)",
		Short: "Replace certificate authorities, or the key that Secrets are stored with",
		Long: `Replace certificate authorities: trust both, reissue, drop the old.
Or replace the key that Secrets are stored with: read with both, rewrite, drop the old.

The rotation of root-ca, which workers and users trust, waits at "trust both" until --confirm.
The plane does the work, so it goes on if this command ends; run it again to follow.
Pods restart in order. A shard of one member is away while it restarts, and comes back empty if it is kept in memory.`,
		Example: `  shardplane rotate demo -n demo --authority etcd-signer --authority etcd-peer-signer
  shardplane rotate demo -n demo --all
  shardplane rotate demo -n demo --confirm
  shardplane rotate demo -n demo --encryption-key`,
	}
	target, limit := targetFlags(cmd), timeoutFlag(cmd, 30*time.Minute)
	var selection rotate.Selection
	namesFlag(cmd, &selection.Authorities, "authority", "the `NAME` of an authority; may be repeated")
	cmd.Flags().BoolVar(&selection.All, "all", false, "every authority that does not come from a Secret of yours")
	cmd.Flags().BoolVar(&selection.Confirm, "confirm", false, "say that workers and users are ready to lose the old root-ca")
	cmd.Flags().BoolVar(&selection.EncryptionKey, "encryption-key", false, "the key that Secrets are stored with")
	cmd.MarkFlagsMutuallyExclusive("authority", "all", "confirm", "encryption-key")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if len(selection.Authorities) == 0 && !selection.All && !selection.Confirm && !selection.EncryptionKey {
			return errors.New("give --authority NAME, --all, --confirm or --encryption-key")
		}
		return nil
	}
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) error {
		display := progress.New(cmd.ErrOrStderr())
		summary, err := rotate.Run(ctx, plane, selection, display.Step)
		if display.End(err); summary != "" {
			_, printErr := fmt.Fprintln(cmd.OutOrStdout(), summary)
			err = errors.Join(err, printErr)
		}
		return err
	})
	return cmd
}
