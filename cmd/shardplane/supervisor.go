package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/supervisor"
	"github.com/shardplane/shardplane/internal/router"
)

// newSupervisor is the process that `local up` leaves behind.
func newSupervisor() *cobra.Command {
	return hidden(supervisor.Command+" DIR", func(cmd *cobra.Command, dir string) error {
		return supervisor.Run(cmd.Context(), layout.Dir(dir), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
	})
}

// newMember is each etcd member that the supervisor runs.
func newMember() *cobra.Command {
	return hidden(supervisor.MemberCommand+" CONFIG", func(cmd *cobra.Command, config string) error {
		return supervisor.RunMember(cmd.Context(), config)
	})
}

// newMover is the process that moves a local plane's kinds.
func newMover() *cobra.Command {
	return hidden(supervisor.MoverCommand+" DIR", func(cmd *cobra.Command, dir string) error {
		return supervisor.RunMover(cmd.Context(), layout.Dir(dir), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
	})
}

// newRecorder is the process that stores a local plane's changes.
func newRecorder() *cobra.Command {
	return hidden(supervisor.RecorderCommand+" DIR", func(cmd *cobra.Command, dir string) error {
		return supervisor.RunRecorder(cmd.Context(), layout.Dir(dir), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
	})
}

// newFront is the process that has a local plane's port after a move.
func newFront() *cobra.Command {
	return hidden(supervisor.FrontCommand+" DIR", func(cmd *cobra.Command, dir string) error {
		return supervisor.RunFront(cmd.Context(), layout.Dir(dir))
	})
}

// newRouter is the process between a local plane's apiserver and its shards.
func newRouter() *cobra.Command {
	cmd := router.NewCommand(layout.Routes)
	cmd.Hidden, cmd.RunE = true, action(cmd.RunE)
	return cmd
}

func hidden(use string, run func(cmd *cobra.Command, path string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Hidden: true, Args: cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error { return run(cmd, args[0]) }),
	}
}
