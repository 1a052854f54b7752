// Package podmover is the mover as a pod.
package podmover

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/seeds"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/kube/memberpod"
	"github.com/shardplane/shardplane/internal/move/mover"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// scratch agrees with assets/mover.
const scratch = "/scratch/seeds"

// Command returns the mover's container.
func Command() *cobra.Command {
	var namespace string
	var layout int
	job := mover.Job{
		Dir: scratch, Log: slog.Default(),
		Reread:  func(ctx context.Context) (*record.Record, error) { return memberpod.ReadRecord(ctx, namespace) },
		Cluster: func(s shard.Shard) (etcdcluster.Cluster, error) { return memberpod.Cluster(s, namespace) },
	}
	cmd := &cobra.Command{
		Use:   "move",
		Short: "Carry out the move that a plane's record has (a container)",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), job, layout) },
	}
	cmd.Flags().StringVar(&namespace, "namespace", "", "the plane's namespace")
	cmd.Flags().IntVar(&layout, "layout", 0, "the layout that the move leads to")
	cmd.Flags().Int64Var(&job.BytesPerSecond, "bytes-per-second", 0, "the limit of the snapshots and the comparison, or 0 for none")
	return cmd
}

// run waits at the end, because a Deployment would start a finished container again.
func run(ctx context.Context, job mover.Job, layout int) (err error) {
	probes := &http.Server{Addr: fmt.Sprint(":", plane.SidecarPort), ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	go func() { _ = probes.ListenAndServe() }() // kubelet notices if it does not
	if job.Record, err = job.Reread(ctx); err != nil {
		return err
	}
	if rec := job.Record; rec.Move.NeedsMover() && rec.Moves.Layout == layout {
		tasks, running := errgroup.WithContext(ctx)
		tasks.Go(func() error { return mover.Run(running, job) })
		tasks.Go(func() error {
			return seeds.Serve(running, rec.MoveSeed().ID, scratch, func(ctx context.Context) (*tls.Config, error) {
				return credentials.SeedTLS(ctx, credentials.PodDir, rec.Arbiter().Built())
			})
		})
		if err := tasks.Wait(); ctx.Err() == nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}
