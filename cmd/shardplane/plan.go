package main

import (
	"errors"
	"sync"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/plane/status"
)

func newPlan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan " + targetUsage + " -f FILE",
		Short: "Show which kinds an edit would move, how much that is, and how long it should take",
		Long: `Show which kinds an edit would move, how much that is, and how long it should take.

FILE is the edited manifest, or what advise prints. It only reads. It fails if the plane would refuse the edit, as when a shard lacks the room.`,
		Example: "  shardplane plan demo -n demo -f plane.yaml\n  shardplane advise demo -n demo | shardplane plan demo -n demo -f -",
	}
	target, path, format := targetFlags(cmd), fileFlag(cmd), formatFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		open := sync.OnceValues(func() (request.Plane, error) { return target.open(args) })
		file, err := readEdit(cmd, path, func() (*v1alpha1.HostedControlPlane, error) {
			plane, err := open()
			if err != nil {
				return nil, err
			}
			return plane.Get(cmd.Context())
		})
		if err != nil {
			return err
		}
		plane, err := open()
		if err != nil {
			return err
		}
		forecast, err := plane.Plan(cmd.Context(), file)
		switch {
		case err != nil:
		case *format == jsonFormat:
			err = status.WriteJSON(cmd.OutOrStdout(), forecast)
		default:
			err = forecast.WriteText(cmd.OutOrStdout())
		}
		if err == nil && forecast.Blocked != "" {
			return errors.New("the move would not begin: " + forecast.Blocked)
		}
		return err
	})
	return cmd
}
