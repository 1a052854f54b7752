// Package podinit holds the init containers of a plane's pods, so that no pod needs a shell.
package podinit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/seeds"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/kube/memberpod"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// operatorPatience is how long the only member of a shard in memory waits for the operator to stop
// the controllers. The operator may be away, or the plane paused, and the shard must still come back.
const operatorPatience = time.Minute

// PrepareMember is the init container of an etcd member.
func PrepareMember() *cobra.Command {
	var pod memberpod.Pod
	var quota int64
	cmd := &cobra.Command{
		Use:   "prepare-member",
		Short: "Ready an etcd member's volume and configuration (an init container)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return LeaveLastWords(prepare(cmd.Context(), &pod, quota))
		},
	}
	pod.AddFlags(cmd.Flags())
	cmd.Flags().Int64Var(&quota, "quota-bytes", 0, "the size at which etcd refuses writes")
	return cmd
}

func prepare(ctx context.Context, pod *memberpod.Pod, quota int64) error {
	if err := pod.Check(); err != nil {
		return err
	}
	listenIP, err := pod.ListenIP()
	if err != nil {
		return err
	}
	files := pod.Files()
	m := member.Member{
		Name:          pod.Name,
		Shard:         pod.Shard.Name,
		Generation:    pod.Shard.Generation,
		Peers:         pod.Members(),
		Volume:        memberpod.Volume,
		ListenIP:      listenIP,
		MetricsURL:    memberpod.EtcdMetricsURL,
		QuotaBytes:    quota,
		Server:        files.Server,
		Peer:          files.Peer,
		Client:        files.Root,
		TLSMinVersion: pod.TLSMinVersion,
		Ciphers:       pod.Ciphers,
		Seed: func(ctx context.Context, from record.Seed, file string) error {
			return seeds.Fetch(ctx, pod.Namespace, from, pod.Shard.Name, file)
		},
	}
	var waiter member.Waiter
	stop, err := serveDisk(ctx, pod.UID, &waiter)
	if err != nil {
		return err
	}
	defer stop()
	began := time.Now()
	return retry(ctx, func() (bool, error) {
		m.Unattended = time.Since(began) > operatorPatience
		start, err := waiter.Prepare(ctx, m, memberpod.ConfigFile, pod.ReadRecord)
		if err == nil {
			slog.Info("prepared", "member", m.Name, "to", start)
		}
		if errors.Is(err, member.ErrReadOnly) {
			return true, fmt.Errorf("claim data-%s: %w", m.Name, err)
		}
		return false, err
	})
}

// serveDisk tells the operator what the member holds and waits for, on the port that the sidecar has later.
func serveDisk(ctx context.Context, uid string, waiter *member.Waiter) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("", strconv.Itoa(plane.SidecarPort)))
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+podnet.DiskPath, podnet.ServeDisk(uid, func(context.Context) (member.Disk, error) { return waiter.Disk(memberpod.Volume) }))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it returns only when closed
	return func() { _ = server.Close() }, nil
}
