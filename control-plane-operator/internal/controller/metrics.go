package controller

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

var (
	authorityExpiry = prometheus.NewDesc("shardplane_authority_expiration_timestamp_seconds",
		"When one of a plane's authorities ends.", []string{"namespace", "plane", "authority"}, nil)
	leafExpiry = prometheus.NewDesc("shardplane_certificate_expiration_timestamp_seconds",
		"When the first of a plane's certificates ends.", []string{"namespace", "plane"}, nil)

	movePhase = prometheus.NewDesc("shardplane_move_phase",
		"1 for the phase of the move that a plane wants, has or had last.", []string{"namespace", "plane", "phase"}, nil)
	moveStart    = moveDesc("start_timestamp_seconds", "When the move passed its check.")
	moveCopied   = moveDesc("copied_keys", "The keys that the move's first copy has passed.")
	moveExpected = moveDesc("expected_keys", "The keys that the move expects to copy.")
	moveLag      = moveDesc("lag_revisions", "How far the move's copy is behind its sources.")
	movePause    = moveDesc("pause_seconds", "How long the moved kinds were not served.")

	backupSuccess = backupDesc("last_success_timestamp_seconds", "When the snapshots of the latest completed backup were taken.")
	backupAge     = backupDesc("last_success_age_seconds", "How long ago that was.")
	backupBytes   = backupDesc("last_success_bytes", "The size of that backup in its store.")
	backupFailure = backupDesc("last_failure_timestamp_seconds", "When a backup last failed, unless one has succeeded since.")
	backupOverdue = backupDesc("overdue", "1 while a plane's schedule has not been met, and else 0.")
)

func backupDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("shardplane_backup_"+name, help, []string{"namespace", "plane"}, nil)
}

func moveDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("shardplane_move_"+name, help, []string{"namespace", "plane"}, nil)
}

// statusMetrics reads the planes' status at each scrape, so a paused plane has series and a deleted one has none.
type statusMetrics struct{ planes client.Reader }

func (statusMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{authorityExpiry, leafExpiry, movePhase, moveStart, moveCopied, moveExpected, moveLag, movePause,
		backupSuccess, backupAge, backupBytes, backupFailure, backupOverdue} {
		out <- desc
	}
}

func (e statusMetrics) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var list v1alpha1.HostedControlPlaneList
	if err := e.planes.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		out <- prometheus.NewInvalidMetric(leafExpiry, err)
		return
	}
	for i := range list.Items {
		hcp := &list.Items[i]
		for _, a := range hcp.Status.Certificates.Authorities {
			out <- prometheus.MustNewConstMetric(authorityExpiry, prometheus.GaugeValue, float64(a.Expires.Unix()), hcp.Namespace, hcp.Name, a.Name)
		}
		collectBackups(out, hcp)
		if m := hcp.Status.Move; m != nil {
			collectMove(out, hcp, m)
		}
		if leaf := hcp.Status.Certificates.EarliestLeaf; leaf != nil {
			out <- prometheus.MustNewConstMetric(leafExpiry, prometheus.GaugeValue, float64(leaf.Expires.Unix()), hcp.Namespace, hcp.Name)
		}
	}
}

// gaugesOf returns a way to give out one plane's series.
func gaugesOf(out chan<- prometheus.Metric, hcp *v1alpha1.HostedControlPlane) func(*prometheus.Desc, float64, ...string) {
	return func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{hcp.Namespace, hcp.Name}, labels...)...)
	}
}

func collectBackups(out chan<- prometheus.Metric, hcp *v1alpha1.HostedControlPlane) {
	gauge := gaugesOf(out, hcp)
	if last := hcp.Status.Backups.LastSuccess; last != nil {
		gauge(backupSuccess, float64(last.Time.Unix()))
		gauge(backupAge, time.Since(last.Time.Time).Seconds())
		gauge(backupBytes, float64(last.Bytes))
	}
	if last := hcp.Status.Backups.LastFailure; last != nil {
		gauge(backupFailure, float64(last.Time.Unix()))
	}
	if meta.IsStatusConditionTrue(hcp.Status.Conditions, v1alpha1.ConditionBackupOverdue) {
		gauge(backupOverdue, 1)
	} else if hcp.Status.Backups.Due != nil {
		gauge(backupOverdue, 0)
	}
}

func collectMove(out chan<- prometheus.Metric, hcp *v1alpha1.HostedControlPlane, m *v1alpha1.MoveStatus) {
	gauge := gaugesOf(out, hcp)
	gauge(movePhase, 1, string(m.Phase))
	gauge(moveCopied, float64(m.KeysCopied))
	gauge(moveExpected, float64(m.KeysTotal))
	gauge(moveLag, float64(m.Lag))
	if m.StartTime != nil {
		gauge(moveStart, float64(m.StartTime.Unix()))
	}
	if m.Pause != nil {
		gauge(movePause, m.Pause.Seconds())
	}
}
