package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/component"
)

func newBackupList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list URL",
		Short:   "List the backups below a URL, what is wrong with any, and the times that can be restored",
		Example: "  shardplane backup list s3://backups/fleet",
	}
	below, format, limit := locationArg(cmd), formatFlag(cmd), timeoutFlag(cmd, 10*time.Minute)
	cmd.RunE = limit.action(func(ctx context.Context, _ []string) error {
		entries, err := archive.List(ctx, *below, objstore.FromEnvironment())
		if err != nil {
			return err
		}
		timelines, err := changelog.Find(ctx, *below, objstore.FromEnvironment(), entries)
		if err != nil {
			return err
		}
		listing := archive.ListingOf(entries)
		for _, t := range timelines {
			listing.Continuous = append(listing.Continuous, t.Listed())
		}
		if *format == jsonFormat {
			return status.WriteJSON(cmd.OutOrStdout(), listing)
		}
		if len(entries) == 0 {
			cmd.PrintErrln("There is no backup below", below.Redacted())
			return nil
		}
		if err := status.WriteTable(cmd.OutOrStdout(), listing.Lines()); err != nil || len(timelines) == 0 {
			return err
		}
		return status.WriteTable(cmd.OutOrStdout(), append([]string{""}, listing.ChangeLines()...))
	})
	return cmd
}

func newBackupVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify URL [--identity FILE]",
		Short: "Read a backup to its end, and check it",
		Long: `Read a backup to its end, and check every part against its checksum. That needs no key.

With the identity, or if it is not encrypted, it also unpacks each part and checks etcd's own checksum.
For the URL of a plane's changes, as ` + "`backup list`" + ` prints it, it checks every segment.`,
		Example: "  shardplane backup verify ./backups/demo/demo/20300131T080000Z-4kq2mzx7-b3nr5d --identity key.txt",
	}
	return withLocation(cmd, func(ctx context.Context, at location.Location, identities []age.Identity) error {
		if changelog.IsFolder(at) {
			return verifyChanges(ctx, cmd.OutOrStdout(), at, identities)
		}
		b, err := archive.Open(ctx, at, objstore.FromEnvironment())
		if err != nil {
			return err
		}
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

func verifyChanges(ctx context.Context, out io.Writer, at location.Location, identities []age.Identity) error {
	log, err := changelog.Open(at, objstore.FromEnvironment())
	if err != nil {
		return err
	}
	index, err := log.Index(ctx)
	if err != nil {
		return err
	}
	count, err := log.Verify(ctx, index, identities)
	if err == nil {
		_, err = fmt.Fprintf(out, "the %d segments of %s/%s are whole\n", count, index.Plane.Namespace, index.Plane.Name)
	}
	return err
}

func newBackupSpec() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "spec URL [--identity FILE]",
		Short:   "Print the HostedControlPlane that a backup was taken of",
		Example: "  shardplane backup spec \"$url\" --identity key.txt > demo.yaml",
	}
	return withLocation(cmd, func(ctx context.Context, at location.Location, identities []age.Identity) error {
		b, err := archive.Open(ctx, at, objstore.FromEnvironment())
		if err != nil {
			return err
		}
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

// withLocation makes cmd one that reads what is at its argument.
func withLocation(cmd *cobra.Command, use func(context.Context, location.Location, []age.Identity) error) *cobra.Command {
	at, identity, limit := locationArg(cmd), identityFlag(cmd), timeoutFlag(cmd, time.Hour)
	cmd.RunE = limit.action(func(ctx context.Context, _ []string) error {
		identities, err := identity.read()
		if err != nil {
			return err
		}
		return use(ctx, *at, identities)
	})
	return cmd
}
