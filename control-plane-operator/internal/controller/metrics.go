package controller

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// planeDescs collects what planeDesc declares.
var planeDescs []*prometheus.Desc

// planeDesc declares a gauge of each plane. Its labels must take few values, so none holds a message.
func planeDesc(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc("shardplane_"+name, help, append([]string{"namespace", "plane"}, labels...), nil)
	planeDescs = append(planeDescs, desc)
	return desc
}

var (
	planeInfo      = planeDesc("plane_info", "1, with the highest Kubernetes version that a plane has run.", "version")
	planeCondition = planeDesc("plane_condition", "1 for the status and reason that each of a plane's conditions has.", "condition", "status", "reason")
	planeStopped   = planeDesc("plane_stopped", "1 while a plane is not meant to serve, and else 0.")

	shardAvailable = planeDesc("shard_available", "1 while a shard serves reads, and else 0.", "shard")
	shardMembers   = planeDesc("shard_members", "The members that a managed shard has.", "shard")
	shardHealthy   = planeDesc("shard_healthy_members", "The voting members of a managed shard that serve.", "shard")
	shardRollout   = planeDesc("shard_rollout_phase", "1 for the phase of a managed shard's rollout.", "shard", "phase")
	shardHealing   = planeDesc("shard_healing", "1 for the fault or the cure that a shard has, if any.", "shard", "reason")

	authorityExpiry = planeDesc("authority_expiration_timestamp_seconds", "When one of a plane's authorities ends.", "authority")
	leafExpiry      = planeDesc("certificate_expiration_timestamp_seconds", "When the first of a plane's certificates ends.")
	leafRenewal     = planeDesc("certificate_renewal_timestamp_seconds", "When that certificate is due to be replaced.")

	movePhase    = planeDesc("move_phase", "1 for the phase of the move that a plane wants, has or had last.", "phase")
	moveStart    = planeDesc("move_start_timestamp_seconds", "When the move passed its check.")
	moveCopied   = planeDesc("move_copied_keys", "The keys that the move's first copy has passed.")
	moveExpected = planeDesc("move_expected_keys", "The keys that the move expects to copy.")
	moveLag      = planeDesc("move_lag_revisions", "How far the move's copy is behind its sources.")
	movePause    = planeDesc("move_pause_seconds", "How long the moved kinds were not served.")

	backupSuccess = planeDesc("backup_last_success_timestamp_seconds", "When the snapshots of the latest completed backup were taken.")
	backupAge     = planeDesc("backup_last_success_age_seconds", "How long ago that was.")
	backupBytes   = planeDesc("backup_last_success_bytes", "The size of that backup in its store.")
	backupFailure = planeDesc("backup_last_failure_timestamp_seconds", "When a backup last failed, unless one has succeeded since.")
	backupOverdue = planeDesc("backup_overdue", "1 while a plane's schedule has not been met, and else 0.")
	backupLagging = planeDesc("backup_lagging", "1 while the latest changes of a plane with continuous backup cannot be restored, and else 0.")
)

// statusMetrics reads the planes' status at each scrape, so a paused plane has series and a deleted one has none.
type statusMetrics struct{ planes client.Reader }

func (statusMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range planeDescs {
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
		gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{hcp.Namespace, hcp.Name}, labels...)...)
		}
		collectHealth(gauge, hcp)
		collectCertificates(gauge, hcp.Status.Certificates)
		collectBackups(gauge, hcp)
		if m := hcp.Status.Move; m != nil {
			collectMove(gauge, m)
		}
	}
}

// gaugeFunc gives out one of a plane's series.
type gaugeFunc func(desc *prometheus.Desc, value float64, labels ...string)

func oneIf(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func collectHealth(gauge gaugeFunc, hcp *v1alpha1.HostedControlPlane) {
	gauge(planeInfo, 1, hcp.Status.Version)
	gauge(planeStopped, oneIf(stopped(hcp)))
	for _, c := range hcp.Status.Conditions {
		gauge(planeCondition, 1, c.Type, string(c.Status), c.Reason)
	}
	for _, s := range hcp.Status.Shards {
		gauge(shardAvailable, oneIf(s.Available), s.Name)
		if s.Rollout != nil { // it is managed
			gauge(shardMembers, float64(s.Replicas), s.Name)
			gauge(shardHealthy, float64(s.HealthyReplicas), s.Name)
			gauge(shardRollout, 1, s.Name, string(s.Rollout.Phase))
		}
		if s.Healing != nil {
			gauge(shardHealing, 1, s.Name, s.Healing.Reason)
		}
	}
}

// stopped silences a plane's alerts. One that serves is watched whatever its spec asks, as that may have been refused.
func stopped(hcp *v1alpha1.HostedControlPlane) bool {
	available := meta.FindStatusCondition(hcp.Status.Conditions, v1alpha1.ConditionAvailable)
	switch {
	case available == nil || hcp.DeletionTimestamp != nil:
		return true
	case available.Status == metav1.ConditionTrue:
		return false
	}
	unbuilt := len(hcp.Status.Shards) == 0 && !meta.IsStatusConditionTrue(hcp.Status.Conditions, v1alpha1.ConditionDegraded)
	return hcp.Spec.Hibernated || hcp.Spec.Quiesced || available.Reason == v1alpha1.ReasonRestoring || unbuilt
}

func collectCertificates(gauge gaugeFunc, status v1alpha1.CertificatesStatus) {
	for _, a := range status.Authorities {
		gauge(authorityExpiry, float64(a.ExpirationTime.Unix()), a.Name)
	}
	if leaf := status.EarliestLeaf; leaf != nil {
		gauge(leafExpiry, float64(leaf.ExpirationTime.Unix()))
		gauge(leafRenewal, float64(leaf.RenewalTime.Unix()))
	}
}

func collectBackups(gauge gaugeFunc, hcp *v1alpha1.HostedControlPlane) {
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
	} else if hcp.Status.Backups.DueTime != nil {
		gauge(backupOverdue, 0)
	}
	if meta.IsStatusConditionTrue(hcp.Status.Conditions, v1alpha1.ConditionBackupLagging) {
		gauge(backupLagging, 1)
	} else if hcp.Status.Backups.Continuous != nil {
		gauge(backupLagging, 0)
	}
}

func collectMove(gauge gaugeFunc, m *v1alpha1.MoveStatus) {
	gauge(movePhase, 1, string(m.Phase))
	gauge(moveCopied, float64(m.KeysCopied))
	gauge(moveExpected, float64(m.KeysTotal))
	gauge(moveLag, float64(m.LagRevisions))
	if m.StartTime != nil {
		gauge(moveStart, float64(m.StartTime.Unix()))
	}
	if m.PauseDuration != nil {
		gauge(movePause, m.PauseDuration.Seconds())
	}
}
