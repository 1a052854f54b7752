// Package monitoring declares the recording rules for a plane's managed shards.
package monitoring

import (
	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/component"
)

type values struct {
	Namespace        string
	Sums, Histograms []string
}

// New declares the rules.
func New(p *plane.Plane) *component.Component {
	return component.New("recording-rules", assets.Monitoring, values{
		Namespace: p.Namespace,
		Sums:      []string{"etcd_mvcc_db_total_size_in_bytes", "etcd_mvcc_db_total_size_in_use_in_bytes"},
		Histograms: []string{
			"etcd_disk_wal_fsync_duration_seconds",
			"etcd_disk_backend_commit_duration_seconds",
			"etcd_network_peer_round_trip_time_seconds",
		},
	}).OnlyIf(p.Managed())
}
