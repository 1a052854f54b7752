package podbackup

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/podinit"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/seeds"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
)

// scratch agrees with assets/backup.
const scratch = "/scratch/seeds"

// Restore returns the container that reads a restore's source, reports on it, and then serves the
// seeds. The members thus need neither the store's credentials nor the identity.
func Restore() *cobra.Command {
	var e podFlags
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Read the backup or snapshot that a plane's record names, and serve it to the members (a container)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return podinit.LeaveLastWords(restoreFor(cmd.Context(), e))
		},
	}
	e.addFlags(cmd)
	return cmd
}

func restoreFor(ctx context.Context, e podFlags) error {
	host, err := e.host()
	if err != nil {
		return err
	}
	hcp, rec, err := host.Describe(ctx)
	if err != nil {
		return err
	}
	if rec.Restore == nil || rec.Restore.ID != e.id {
		<-ctx.Done() // a Deployment would start it again
		return nil
	}
	report, failure := stage(ctx, restore.Job{Record: rec, Spec: &hcp.Spec, Keys: host.Store, Dir: scratch, Step: logSteps()}, host.Store)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // its successor begins again
	}
	if failure != nil {
		report = restore.Report{ID: e.id, Failure: failure.Error()}
	}
	if err := errors.Join(failure, seeds.Send(ctx, host.Store, report)); err != nil {
		return err
	}
	slog.Info("serving the seeds", "of", report.Origin.Summary)
	return seeds.Serve(ctx, e.id, scratch, func(ctx context.Context) (*tls.Config, error) {
		return credentials.SeedTLS(ctx, host.Store, rec.Shards[0].Built())
	})
}

func stage(ctx context.Context, job restore.Job, secrets credentials.Store) (restore.Report, error) {
	if err := cmp.Or(job.Unlock(ctx, secrets, true), os.RemoveAll(job.Dir), os.Mkdir(job.Dir, 0o700)); err != nil {
		return restore.Report{}, err
	}
	return job.Stage(ctx)
}
