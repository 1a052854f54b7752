package main

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/request"
)

// A token's life is long enough to be pasted, and short of a standing credential.
const shortestTTL, longestTTL = 10 * time.Second, 30 * 24 * time.Hour

func newJoinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join-command " + targetUsage,
		Short: "Print the command with which a machine joins a plane as a node",
		Long: `Print the command with which a machine joins a plane as a node.

Each call makes a token, with which any number of machines can join until it expires.`,
		Example: "  shardplane join-command demo -n demo --ttl 15m",
	}
	target, limit := targetFlags(cmd), timeoutFlag(cmd, 3*time.Minute)
	ttl := new(timeout(time.Hour))
	cmd.Flags().Var(ttl, "ttl", "how long the token lasts, from 10s to 720h")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if d := time.Duration(*ttl); d < shortestTTL || d > longestTTL {
			return fmt.Errorf("--ttl takes from 10s to 720h, not %s", ttl)
		}
		return nil
	}
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) error {
		invitation, err := plane.Invite(ctx, time.Duration(*ttl))
		if err != nil {
			return err
		}
		if address, err := netip.ParseAddrPort(invitation.Address); err == nil && address.Addr().IsLoopback() {
			cmd.PrintErrln("note: this address is on loopback; on another machine, forward it, or give the plane spec.exposure.host")
		}
		cmd.PrintErrln("The token expires at", invitation.Expires.Format(time.RFC3339))
		_, err = fmt.Fprintln(cmd.OutOrStdout(), invitation.Command())
		return err
	})
	return cmd
}
