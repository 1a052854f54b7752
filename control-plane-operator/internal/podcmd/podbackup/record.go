package podbackup

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/backup/recorder"
	"github.com/shardplane/shardplane/internal/plane"
)

// spool agrees with assets/backup.
const spool = "/scratch/spool"

// Record returns the container of continuous backup.
func Record() *cobra.Command {
	var e podFlags
	var settings string
	cmd := &cobra.Command{
		Use:   "record",
		Short: "Store a plane's changes (a container)",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return recordChanges(cmd.Context(), e, settings) },
	}
	e.addFlags(cmd)
	cmd.Flags().StringVar(&settings, "settings", "", "spec.backups, as JSON")
	return cmd
}

func recordChanges(ctx context.Context, e podFlags, settings string) error {
	host, err := e.host()
	if err != nil {
		return err
	}
	var latest atomic.Pointer[recorder.Status]
	latest.Store(new(recorder.Status))
	job := recorder.Job{Host: host, Dir: spool, Log: slog.Default(), Report: func(s recorder.Status) { latest.Store(&s) }}
	if err := json.Unmarshal([]byte(settings), &job.Settings); err != nil {
		return fmt.Errorf("--settings: %w", err)
	}
	job.Access = func(ctx context.Context) (objstore.Access, error) {
		return backup.Access(ctx, host.Store, job.Settings.SecretName, true)
	}
	tell := func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(latest.Load()) } // the caller asks again
	server := &http.Server{Addr: fmt.Sprint(":", plane.SidecarPort), ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(tell)}
	go func() { _ = server.ListenAndServe() }() // kubelet notices if it does not
	job.Run(ctx)
	return nil
}
