package podinit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router"
)

// AwaitedShard is one value of wait-for-etcd's --shard flag, as JSON.
type AwaitedShard struct {
	Name      string   `json:"name"`
	Endpoints []string `json:"endpoints"`
	// Identity is what a managed shard must say that it is.
	Identity *record.Identity `json:"identity,omitempty"`
}

// WaitForEtcd is the init container of kube-apiserver, which would crash on a shard that is away
// and would serve a wrong one as if its kinds were empty.
func WaitForEtcd() *cobra.Command {
	var files etcdcluster.TLSFiles
	var shards []string
	var namespace string
	var keyring, servers int
	cmd := &cobra.Command{
		Use:   "wait-for-etcd",
		Short: "Wait until every shard serves, and is the right one (an init container)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			awaited := func() ([]AwaitedShard, error) { return parseShards(shards) }
			if namespace != "" {
				awaited = func() ([]AwaitedShard, error) { return routedShards(namespace, servers) }
			}
			if err := await(cmd.Context(), awaited, files); err != nil {
				return LeaveLastWords(err)
			}
			return LeaveLastWords(awaitKeyring(cmd.Context(), keyring))
		},
	}
	cmd.Flags().StringVar(&files.CA, "cacert", "", "the authorities of all shards")
	cmd.Flags().StringVar(&files.Cert, "cert", "", "the client certificate")
	cmd.Flags().StringVar(&files.Key, "key", "", "its key")
	cmd.Flags().StringArrayVar(&shards, "shard", nil, "a shard's name, endpoints and identity, as JSON")
	cmd.Flags().StringVar(&namespace, "plane", "", "the namespace, in place of --shard for a pod that mounts the record")
	cmd.Flags().IntVar(&servers, "servers", 1, "the number of the set that this kube-apiserver belongs to")
	cmd.Flags().IntVar(&keyring, "keyring", 0, "the serial number that the mounted keys for Secrets must have reached")
	return cmd
}

func parseShards(args []string) ([]AwaitedShard, error) {
	shards := make([]AwaitedShard, len(args))
	for i, arg := range args {
		if err := json.Unmarshal([]byte(arg), &shards[i]); err != nil {
			return nil, fmt.Errorf("--shard: %w", err)
		}
	}
	return shards, nil
}

// routedShards are those that an apiserver behind the router cannot start without.
func routedShards(namespace string, servers int) (shards []AwaitedShard, _ error) {
	config, err := router.Plane(router.InPod).Config(namespace, servers)
	for _, s := range config.Shards {
		if !record.Optional(s.Kinds) {
			shards = append(shards, AwaitedShard{s.Name, s.Endpoints, s.Identity})
		}
	}
	return shards, err
}

// await asks for the shards each time, because the mounted record may be late.
func await(ctx context.Context, awaited func() ([]AwaitedShard, error), files etcdcluster.TLSFiles) error {
	return retry(ctx, func() (final bool, _ error) {
		shards, err := awaited()
		if err != nil {
			return false, err
		}
		for _, s := range shards {
			var cluster etcdcluster.Cluster
			for _, endpoint := range s.Endpoints {
				cluster.Members = append(cluster.Members, etcdcluster.Member{ClientURL: endpoint})
			}
			if cluster.TLS, err = files.ClientTLS(); err == nil {
				err = cluster.CheckServing(ctx, s.Identity)
			}
			if err != nil {
				return errors.Is(err, etcdcluster.ErrWrongShard), fmt.Errorf("shard %s: %w", s.Name, err)
			}
		}
		slog.Info("every shard serves")
		return true, nil
	})
}

// awaitKeyring is for kubelet's cache, which may mount an older Secret than the pod was made for. The
// operator would take the pod for one that has the new key.
func awaitKeyring(ctx context.Context, serial int) error {
	return retry(ctx, func() (final bool, err error) {
		text, err := os.ReadFile(credentials.PodDir.Path(credentials.ServerConfig, credentials.SerialFile))
		if mounted, _ := strconv.Atoi(string(text)); err == nil && mounted < serial {
			err = fmt.Errorf("kubelet has mounted version %d of the keys for Secrets, and not yet version %d", mounted, serial)
		}
		return false, err
	})
}
