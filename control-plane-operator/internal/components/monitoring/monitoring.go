// Package monitoring declares how a plane's servers are scraped, and the recording rules for its managed shards.
package monitoring

import (
	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/component"
)

type values struct {
	Plane, Namespace, OperatorNamespace string
	Servers                             []string
	Sums, Histograms                    []string
}

// New declares both. Each shard has its own ServiceMonitor.
func New(p *plane.Plane, fleet pod.Fleet) *component.Component {
	return component.New("monitoring", assets.Monitoring, values{
		Plane: p.Name, Namespace: p.Namespace, OperatorNamespace: fleet.Namespace,
		Servers: []string{kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler},
		Sums:    []string{"etcd_mvcc_db_total_size_in_bytes", "etcd_mvcc_db_total_size_in_use_in_bytes"},
		Histograms: []string{
			"etcd_disk_wal_fsync_duration_seconds",
			"etcd_disk_backend_commit_duration_seconds",
			"etcd_network_peer_round_trip_time_seconds",
		},
	}).OnlyIf(p.Managed(), "rules.yaml").OnlyIf(p.Routed, "router.yaml")
}
