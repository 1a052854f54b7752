// Package podinit holds the init containers of a plane's pods, so that no pod needs a shell.
package podinit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/member"
	"github.com/shardplane/shardplane/internal/memberpod"
)

// PrepareMember is the init container of an etcd member.
func PrepareMember() *cobra.Command {
	var pod memberpod.Pod
	var quota int64
	cmd := &cobra.Command{
		Use:   "prepare-member",
		Short: "Ready an etcd member's volume and configuration (an init container)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return leaveLastWords(prepare(cmd.Context(), &pod, quota))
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
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return retry(ctx, func() (bool, error) {
		start, err := m.Prepare(ctx, memberpod.ConfigFile, pod.ReadRecord)
		if err == nil {
			slog.Info("prepared", "member", m.Name, "to", start)
		}
		if errors.Is(err, member.ErrDataLost) || errors.Is(err, member.ErrReadOnly) {
			return true, fmt.Errorf("claim data-%s: %w", m.Name, err)
		}
		return false, err
	})
}
