package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/extract"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/backup/replay"
	"github.com/shardplane/shardplane/internal/cli/progress"
)

func newBackupExtract() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "extract URL [--at TIME] [-n NAMESPACE] [--kind KIND]... [--secrets]",
		Short: "Print objects from a backup, as YAML that kubectl apply takes",
		Long: `Print objects from a backup, as YAML that kubectl apply takes. It needs no plane, but room for the
backup unpacked in the temporary directory. With --at, URL is the plane's folder, TO/NAMESPACE/NAME.

Objects lose their status, UID and owner references. What controllers make again, such as a Deployment's
Pods, is left out unless --kind names it.`,
		Example: `  shardplane backup extract s3://backups/fleet/demo/demo --at 2030-01-31T08:00:00Z -n shop --identity key.txt > shop.yaml
  shardplane backup extract "$url" --kind clusterroles --kind certificates.cert-manager.io --identity key.txt`,
	}
	var want extract.Selection
	from, at, identity, limit := locationArg(cmd), atFlag(cmd), identityFlag(cmd), timeoutFlag(cmd, time.Hour)
	cmd.Flags().StringVarP(&want.Namespace, "namespace", "n", "", "print only this `NAMESPACE` of the hosted cluster, and what is in it")
	namesFlag(cmd, &want.Kinds, "kind", "print only this `KIND`, such as configmaps or widgets.example.com; repeat it for several")
	cmd.Flags().BoolVar(&want.Secrets, "secrets", false, "also print Secrets, in the clear")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if cmd.Flags().Changed("namespace") && len(validation.IsDNS1123Label(want.Namespace)) > 0 {
			return fmt.Errorf("--namespace: %q is no namespace's name", want.Namespace)
		}
		return nil
	}
	cmd.RunE = limit.action(func(ctx context.Context, _ []string) (err error) {
		display := progress.New(cmd.ErrOrStderr())
		job := replay.Job{Access: objstore.FromEnvironment(), Step: display.Step}
		if job.Identities, err = identity.read(); err != nil {
			return err
		}
		if job.Dir, err = os.MkdirTemp("", "shardplane-extract-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(job.Dir)) }()
		state, err := unpackAt(ctx, job, *from, at)
		if display.End(err); err != nil {
			return err
		}
		report, err := extract.Write(ctx, cmd.OutOrStdout(), state, want)
		if err != nil {
			return err
		}
		for _, note := range report.Notes() {
			cmd.PrintErrln(note)
		}
		return nil
	})
	return cmd
}

func unpackAt(ctx context.Context, job replay.Job, from location.Location, at *moment) (replay.State, error) {
	if at.String() == "" {
		b, err := archive.Open(ctx, from, job.Access)
		if errors.Is(err, archive.ErrNoManifest) {
			return replay.State{}, fmt.Errorf("%w, and a plane's folder needs --at", err)
		} else if err != nil {
			return replay.State{}, err
		}
		return job.Backup(ctx, b)
	}
	m, err := job.Find(ctx, replay.Request{From: from, At: at.time})
	if err != nil {
		return replay.State{}, fmt.Errorf("%s: %w", from.Redacted(), err)
	}
	return job.Replay(ctx, m)
}
