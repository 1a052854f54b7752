package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/cli/remote"
	"github.com/shardplane/shardplane/internal/local"
)

func newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore " + targetUsage + " --from URL [--yes]",
		Short: "Replace all of a plane's data with a backup's",
		Long: `Replace all of a plane's data with that of a backup or an etcd snapshot. Every write since is lost.

The data goes into the shards that the spec names, whichever the backup had. The old data serves until
the new does, and is then deleted. For a new plane, use spec.restore or ` + "`local up --restore`" + `.`,
		Example: `  shardplane restore --dir ./demo --from "$url" --identity key.txt
  shardplane restore demo -n demo --from "$url" --identity-secret backup-key --yes`,
	}
	target, limit, identity := targetFlags(cmd), timeoutFlag(cmd, 2*time.Hour), identityFlag(cmd)
	from := locationFlag(cmd, "from", "the `URL` of the backup or the snapshot")
	must(cmd.MarkFlagRequired("from"))
	at, secret, noChecksum := atFlag(cmd), storeSecretFlag(cmd), noChecksumFlag(cmd)
	identitySecret := textFlag(cmd, "identity-secret", "", "the `NAME` of the plane's Secret whose key \"identity\" opens the backup")
	yes := cmd.Flags().Bool("yes", false, "do not ask for confirmation")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *target.dir == "" && identity.String() != "" {
			return errors.New("a plane in a cluster reads the backup in its own namespace; put the identity in a Secret there, and give --identity-secret")
		}
		return nil
	}
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		identities, err := identity.read()
		if err != nil {
			return err
		}
		plane, err := target.open(args)
		if err == nil && !*yes {
			err = confirm(cmd, cmp.Or(target.dir.String(), strings.Join(args, "")))
		}
		if err != nil {
			return err
		}
		ctx, cancel := limit.apply(cmd.Context())
		defer cancel()
		source := v1alpha1.Restore{
			From: from.String(), At: at.String(), SecretName: secret.String(), IdentitySecretName: identitySecret.String(), NoChecksum: *noChecksum,
		}
		display := progress.New(cmd.ErrOrStderr())
		var summary string
		switch plane := plane.Target.(type) {
		case *local.Plane:
			summary, err = plane.Restore(ctx, source, identities, display)
		case *remote.Plane:
			summary, err = plane.Restore(ctx, source, display.Step)
		}
		if display.End(err); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), summary)
		return err
	})
	return cmd
}

// confirm asks only a person. Whatever a pipe holds was not written as an answer to this.
func confirm(cmd *cobra.Command, plane string) error {
	in, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(in.Fd())) {
		return fmt.Errorf("this replaces all the data of %s, and every write since the backup is lost; pass --yes to confirm that", plane)
	}
	cmd.PrintErrf("This replaces all the data of %s, and every write since the backup is lost. Type yes to go on: ", plane)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // anything but a yes is a no
		answer <- strings.TrimSpace(line)
	}()
	select {
	case <-cmd.Context().Done():
	case said := <-answer:
		if said == "yes" {
			return nil
		}
	}
	return errors.New("not confirmed; the plane is as it was")
}
