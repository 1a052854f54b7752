// Package podbackup is a backup and the reading of a restore, each as a pod in the plane's namespace.
package podbackup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/podinit"
	"github.com/shardplane/shardplane/internal/backup"
)

// Backup returns the container that takes a backup. Its termination message is a BackupOutcome in
// JSON, or why it failed.
func Backup() *cobra.Command {
	var e podFlags
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Take the backup that a plane's record orders (a container)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			outcome, err := take(cmd.Context(), e)
			if err != nil {
				return podinit.LeaveLastWords(err)
			}
			// kubelet keeps 4 KiB.
			outcome.Message, outcome.LeftOut = fmt.Sprintf("%.1000s", outcome.Message), fmt.Sprintf("%.1000s", outcome.LeftOut)
			data, err := json.Marshal(outcome)
			podinit.Say(string(data))
			slog.Info("completed", "url", outcome.URL, "bytes", outcome.Bytes, "problem", outcome.Message)
			return err
		},
	}
	e.addFlags(cmd)
	return cmd
}

func take(ctx context.Context, e podFlags) (*v1alpha1.BackupOutcome, error) {
	host, err := e.host()
	if err != nil {
		return nil, err
	}
	_, rec, err := host.Describe(ctx)
	if err != nil {
		return nil, err
	}
	run := rec.Backups.Running
	if run == nil || run.ID != e.id {
		return nil, errors.New("the plane's record no longer orders this backup")
	}
	access, err := backup.Access(ctx, host.Store, run.Settings.SecretName, true)
	if err != nil {
		return nil, err
	}
	return backup.Job{Host: host, Run: *run, Access: access, Step: logSteps()}.Take(ctx)
}
