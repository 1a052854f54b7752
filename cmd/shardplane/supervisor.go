package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/supervisor"
)

// newSupervisor is the process that `local up` leaves behind.
func newSupervisor() *cobra.Command {
	return &cobra.Command{
		Use:    supervisor.Command + " DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return supervisor.Run(cmd.Context(), layout.Dir(args[0]), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		}),
	}
}

// newMember is each etcd member that the supervisor runs.
func newMember() *cobra.Command {
	return &cobra.Command{
		Use:    supervisor.MemberCommand + " CONFIG",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return supervisor.RunMember(cmd.Context(), args[0])
		}),
	}
}
