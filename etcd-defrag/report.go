package sidecar

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/kube/memberpod"
)

// reporter tells of defragmentation in metrics, in Events on its pod and in the log.
type reporter struct {
	events corev1client.EventsGetter
	pod    *memberpod.Pod
	// warned is the reason of the last warning, which is not repeated while it holds.
	warned string

	members, failures, reclaimed prometheus.Counter
	duration                     prometheus.Histogram
	blocked                      *prometheus.GaugeVec
}

func newReporter(registry prometheus.Registerer, events corev1client.EventsGetter, pod *memberpod.Pod) *reporter {
	metrics := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return metrics.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &reporter{
		events:    events,
		pod:       pod,
		members:   counter("shardplane_defrag_members_total", "Members that this sidecar has defragmented."),
		failures:  counter("shardplane_defrag_failures_total", "Checks and runs that ended in an error."),
		reclaimed: counter("shardplane_defrag_reclaimed_bytes_total", "Bytes that this sidecar has given back to volumes."),
		duration: metrics.NewHistogram(prometheus.HistogramOpts{
			Name:    "shardplane_defrag_duration_seconds",
			Help:    "How long a member did not serve while it was defragmented.",
			Buckets: prometheus.ExponentialBuckets(0.1, 4, 7),
		}),
		blocked: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "shardplane_defrag_blocked",
			Help: "1 while this member is due but has to wait, by reason.",
		}, []string{"reason"}),
	}
}

func (r *reporter) checked(ctx context.Context, step defrag.Step) {
	for _, obstacle := range []defrag.Action{defrag.Unhealthy, defrag.NoRoom} {
		gauge := r.blocked.WithLabelValues(string(obstacle))
		if step.Action != obstacle {
			gauge.Set(0)
			continue
		}
		gauge.Set(1)
		r.warn(ctx, "DefragBlocked"+string(obstacle), step.Reason)
	}
	if step.Action == defrag.Done {
		r.warned = ""
	}
}

func (r *reporter) defragmented(ctx context.Context, result defrag.Result) {
	r.members.Inc()
	r.reclaimed.Add(float64(max(0, result.Before-result.After)))
	r.duration.Observe(result.Took.Seconds())
	r.event(ctx, corev1.EventTypeNormal, "Defragmented", result.String())
}

func (r *reporter) failed(ctx context.Context, err error) {
	r.failures.Inc()
	r.warn(ctx, "DefragFailed", err.Error())
}

func (r *reporter) warn(ctx context.Context, reason, message string) {
	if reason != r.warned {
		r.warned = reason
		r.event(ctx, corev1.EventTypeWarning, reason, message)
	}
}

func (r *reporter) event(ctx context.Context, kind, reason, message string) {
	slog.Info(reason, "message", message)
	now := metav1.Now()
	_, err := r.events.Events(r.pod.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: r.pod.Name + "-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: r.pod.Namespace, Name: r.pod.Name, UID: types.UID(r.pod.UID)},
		Source:         corev1.EventSource{Component: "etcd-defrag"},
		Type:           kind,
		Reason:         reason,
		Message:        message,
		Count:          1,
		FirstTimestamp: now,
		LastTimestamp:  now,
	}, metav1.CreateOptions{})
	if err != nil {
		slog.Warn("the Event was not recorded", "cause", err)
	}
}
