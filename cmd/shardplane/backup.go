package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/cli/request"
)

func newBackup() *cobra.Command {
	return group(&cobra.Command{
		Use:   "backup",
		Short: "Back up a plane, and list, check and read backups",
		Long: `Back up a plane, and list, check and read backups.

This program reaches S3 with the AWS_ variables of its environment, AWS_ENDPOINT_URL and AWS_CA_BUNDLE
among them, or with the shared credentials file. A URL may end in ?endpoint=URL&region=NAME.`,
	}, newBackupCreate(), newBackupList(), newBackupVerify(), newBackupSpec(), newBackupExtract())
}

func newBackupCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create " + targetUsage + " [--to URL (--recipient KEY | --unencrypted)]",
		Short: "Back up a plane's data, with the spec and the keys",
		Long: `Back up a plane's data, with the spec and the keys, and print the backup's URL.
A shard that keeps only Events in memory is left out.

Without --to it goes where spec.backups says. A plane in a cluster writes to s3:// and pvc:// from its
own namespace. A directory is on this machine. It waits for a move or a restore to end.`,
		Example: `  shardplane backup create --dir ./demo --to ./backups --recipient "$(age-keygen -y key.txt)"
  shardplane backup create demo -n demo --to s3://backups/fleet --store-secret s3 --recipient age1...`,
	}
	var asked v1alpha1.BackupSettings
	target, limit := targetFlags(cmd), timeoutFlag(cmd, time.Hour)
	to := locationFlag(cmd, "to", "the `URL` below which it goes: s3://BUCKET/PREFIX, pvc://CLAIM or a directory")
	secret := storeSecretFlag(cmd)
	namesFlag(cmd, &asked.Recipients, "recipient", "an age public `KEY` to encrypt it to; repeat it for several")
	cmd.Flags().BoolVar(&asked.Unencrypted, "unencrypted", false, "store every Secret and the plane's keys in the clear")
	cmd.Flags().BoolVar(&asked.IncludeMemory, "include-memory", false, "also back up a shard that keeps only Events in memory")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if encrypted := len(asked.Recipients) > 0; encrypted == asked.Unencrypted && (encrypted || to.String() != "") {
			return errors.New("a backup holds every Secret and the plane's keys; give either --recipient KEY or --unencrypted")
		}
		_, err := seal.ParseRecipients(asked.Recipients)
		return err
	}
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) error {
		asked.To, asked.SecretName = to.String(), secret.String()
		display := progress.New(cmd.ErrOrStderr())
		outcome, err := plane.Backup(ctx, asked, display.Step)
		if display.End(err); err != nil {
			return err
		}
		if outcome.LeftOut != "" {
			cmd.PrintErrln("note: the backup has no", outcome.LeftOut)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome.URL)
		return err
	})
	return cmd
}
