// Package podinit holds the init containers of a plane's pods, so that no pod needs a shell.
package podinit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/member"
	"github.com/shardplane/shardplane/internal/memberpod"
	"github.com/shardplane/shardplane/internal/record"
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
		start, err := m.Prepare(ctx, memberpod.ConfigFile, func(ctx context.Context) (*record.Record, error) {
			return readRecord(ctx, pod.Namespace)
		})
		if err == nil {
			slog.Info("prepared", "member", m.Name, "to", start)
		}
		if errors.Is(err, member.ErrDataLost) || errors.Is(err, member.ErrReadOnly) {
			return true, fmt.Errorf("claim data-%s: %w", m.Name, err)
		}
		return false, err
	})
}

func readRecord(ctx context.Context, namespace string) (*record.Record, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout = 10 * time.Second
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	stored, err := core.ConfigMaps(namespace).Get(ctx, record.ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s: %w", record.ConfigMapName, err)
	}
	return record.Decode([]byte(stored.Data[record.ConfigMapKey]))
}
