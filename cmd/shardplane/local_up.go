package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/local"
)

func newLocalUp() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up -f FILE --dir DIR",
		Short: "Start a plane, or apply a changed spec to it, and leave it running",
		Long: `Start a plane, or apply a changed spec to it, and leave it running.

It returns once the plane serves the spec, and writes DIR/kubeconfig. A spec that
cannot be applied changes nothing. DIR must be new, empty or this plane's.`,
		Example: `  shardplane local up -f examples/sharded.yaml --dir ./demo
  shardplane local up -f examples/sharded.yaml --dir ./copy --restore snapshot.db`,
		Args: cobra.NoArgs,
	}
	path, dir, limit := fileFlag(cmd), dirFlag(cmd), timeoutFlag(cmd, 10*time.Minute)
	etcdTLS := textFlag(cmd, "etcd-tls-dir", "", "for unmanaged etcd, a `DIR` with etcd-client.crt, etcd-client.key and etcd-client-ca.crt")
	must(cmd.MarkFlagDirname("etcd-tls-dir"))
	restore, identity := locationFlag(cmd, "restore", "start a new plane from the backup or the etcd snapshot at `URL`"), identityFlag(cmd)
	at, noChecksum := atFlag(cmd), noChecksumFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		file, err := readSpec(cmd, path)
		if err != nil {
			return err
		}
		identities, err := identity.read()
		if err != nil {
			return err
		}
		ctx, cancel := limit.apply(cmd.Context())
		defer cancel()
		display := progress.New(cmd.ErrOrStderr())
		started, err := local.Up(ctx, local.UpOptions{
			Dir: dir.String(), File: file, EtcdTLSDir: etcdTLS.String(), Progress: display,
			Restore: restore.String(), At: at.String(), Identities: identities, NoChecksum: *noChecksum,
		})
		if display.End(err); err != nil {
			return err
		}
		if started.Hibernated {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "plane %s is hibernated: nothing of it runs\n", started.Name)
			return err
		}
		if started.Quiesced {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "plane %s is quiesced: its etcd runs, and no apiserver\n", started.Name)
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "plane %s is ready at %s\nkubeconfig: %s\n", started.Name, started.Server, started.Kubeconfig)
		return err
	})
	return cmd
}
