package main

import (
	"context"
	"fmt"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/component"
)

func newBackupList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list URL",
		Short:   "List the backups below a URL, and what is wrong with any",
		Example: "  shardplane backup list s3://backups/fleet",
	}
	below, format, limit := locationArg(cmd), formatFlag(cmd), timeoutFlag(cmd, 10*time.Minute)
	cmd.RunE = limit.action(func(ctx context.Context, _ []string) error {
		entries, err := archive.List(ctx, *below, objstore.FromEnvironment())
		if err != nil {
			return err
		}
		listing := archive.ListingOf(entries)
		if *format == jsonFormat {
			return status.WriteJSON(cmd.OutOrStdout(), listing)
		}
		if len(entries) == 0 {
			cmd.PrintErrln("There is no backup below", below.Redacted())
			return nil
		}
		return status.WriteTable(cmd.OutOrStdout(), listing.Lines())
	})
	return cmd
}

func newBackupVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify URL [--identity FILE]",
		Short: "Read a backup to its end, and check it",
		Long: `Read a backup to its end, and check every part against its checksum. That needs no key.

With the identity, or if it is not encrypted, it also unpacks each part and checks etcd's own checksum.`,
		Example: "  shardplane backup verify ./backups/demo/demo/20300131T080000Z-4kq2mzx7-b3nr5d --identity key.txt",
	}
	return withBackup(cmd, func(ctx context.Context, b *archive.Backup, identities []age.Identity) error {
		display := progress.New(cmd.ErrOrStderr())
		opened, err := b.Verify(ctx, identities, display.Step)
		if display.End(err); err != nil {
			return err
		}
		if !opened {
			cmd.PrintErrln("note: it is encrypted, so this does not show that your key opens it; --identity does")
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "the backup of %s/%s at %s is whole\n", b.Plane.Namespace, b.Plane.Name, b.Time.Format(time.RFC3339))
		return err
	})
}

func newBackupSpec() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "spec URL [--identity FILE]",
		Short:   "Print the HostedControlPlane that a backup was taken of",
		Example: "  shardplane backup spec \"$url\" --identity key.txt > demo.yaml",
	}
	return withBackup(cmd, func(ctx context.Context, b *archive.Backup, identities []age.Identity) error {
		hcp, err := archive.UnpackJSON[v1alpha1.HostedControlPlane](ctx, b, b.Spec, identities)
		if err != nil {
			return err
		}
		// They would have a new plane start from an older backup, or not start at all.
		if hcp.Spec.Restore, hcp.Spec.Quiesced, hcp.Spec.Hibernated = nil, false, false; hcp.Spec.Etcd.Managed != nil {
			hcp.Spec.Etcd.Managed.Storage.RestoreSnapshotURL = nil
		}
		return component.WriteYAML(cmd.OutOrStdout(), []client.Object{&hcp})
	})
}

// withBackup makes cmd one that reads the backup at its argument.
func withBackup(cmd *cobra.Command, use func(context.Context, *archive.Backup, []age.Identity) error) *cobra.Command {
	at, identity, limit := locationArg(cmd), identityFlag(cmd), timeoutFlag(cmd, time.Hour)
	cmd.RunE = limit.action(func(ctx context.Context, _ []string) error {
		identities, err := identity.read()
		if err != nil {
			return err
		}
		b, err := archive.Open(ctx, *at, objstore.FromEnvironment())
		if err != nil {
			return err
		}
		return use(ctx, b, identities)
	})
	return cmd
}
