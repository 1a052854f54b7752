package sidecar

import (
	"log/slog"

	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/kube/memberpod"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/support/shard"
)

func (o *options) watchdog() fence.Watchdog {
	return fence.Watchdog{
		Own: func() (*grpc.ClientConn, error) {
			cluster, err := o.cluster()
			if err != nil {
				return nil, err
			}
			return cluster.Connect(cluster.Member(o.pod.Name))
		},
		Default: func(generation int) (etcdcluster.Cluster, error) {
			return memberpod.Cluster(shard.Shard{Name: shard.Default, Generation: generation}.Widest(), o.pod.Namespace)
		},
		Log: slog.Default(),
	}
}
