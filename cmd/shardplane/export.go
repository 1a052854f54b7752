package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardplane/shardplane/internal/cli/export"
	"github.com/shardplane/shardplane/internal/local"
	"github.com/shardplane/shardplane/support/component"
)

func newExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export " + targetUsage + " [--restore URL [--identity-secret NAME] [--store-secret NAME]] [--secrets]",
		Short: "Print a plane's objects, fit to apply in another cluster",
		Long: `Print a plane's objects, fit to apply in another cluster.

An export is not a backup: it holds no etcd data, and no keys without --secrets.
Where those are missing the copy stops and says so. It never starts empty.

With --restore it prints a new plane that starts from that backup, and only the objects
that you made for it. That suits ` + "`local up -f`" + ` too.`,
		Example: `  shardplane export demo -n demo --secrets > demo.yaml
  shardplane export demo -n demo --restore "$url" --identity-secret backup-key --secrets > demo.yaml
  kubectl --context other apply -f demo.yaml`,
	}
	target, limit := targetFlags(cmd), timeoutFlag(cmd, 2*time.Minute)
	secrets := cmd.Flags().Bool("secrets", false, "also print the Secrets: yours, and without --restore the plane's private keys")
	from := locationFlag(cmd, "restore", "print a new plane that starts from the backup at `URL`")
	identity := textFlag(cmd, "identity-secret", "", "the `NAME` of the Secret whose key \"identity\" opens the backup")
	store := storeSecretFlag(cmd)
	var restore *export.Restore
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		switch name := identity.String(); {
		case name != "" && from.String() == "":
			return errors.New("--identity-secret opens a backup, and none is named; add --restore URL")
		case name != "" && validation.IsDNS1123Subdomain(name) != nil:
			return errors.New("--identity-secret takes the name of a Secret, which has only lower-case letters, digits, dashes and dots")
		case store.String() != "" && from.String() == "":
			return errors.New("--store-secret reaches a backup, and none is named; add --restore URL, or pass --secrets to print the Secrets")
		case from.String() != "":
			restore = &export.Restore{IdentitySecret: name, Secret: store.String()}
			restore.From, err = parseLocation(from.String())
		}
		return err
	}
	cmd.RunE = limit.action(func(ctx context.Context, args []string) error {
		result, err := target.export(ctx, args, restore, *secrets)
		if err != nil {
			return err
		}
		for _, note := range result.Notes {
			cmd.PrintErrln("note:", note)
		}
		return component.WriteYAML(cmd.OutOrStdout(), result.Objects)
	})
	return cmd
}

func (t target) export(ctx context.Context, args []string, restore *export.Restore, secrets bool) (*export.Export, error) {
	if *t.dir != "" && restore != nil {
		plane, err := local.Open(t.dir.String())
		if err != nil {
			return nil, err
		}
		return plane.Export(*restore, secrets)
	}
	plane, err := t.openInCluster(args, "a local plane has no objects to export; to relocate it, take a backup and add --restore URL")
	if err != nil {
		return nil, err
	}
	return plane.Export(ctx, restore, secrets)
}
