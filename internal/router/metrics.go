package router

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/etcd/stats"
)

const (
	// maxKinds bounds the series that a tenant's definitions can cause.
	maxKinds  = 300
	otherKind = "other"
)

type metrics struct {
	requests, seconds, written *prometheus.CounterVec
	watches                    *prometheus.GaugeVec
	durations                  *prometheus.HistogramVec
	up                         *prometheus.Desc
	repeats, compactions       *prometheus.CounterVec

	prefix stats.Prefix
	mu     sync.Mutex
	kinds  map[string]bool
}

func newMetrics(registry prometheus.Registerer, keyPrefix string) *metrics {
	const prefix = "shardplane_router_"
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, labels)
	}
	return &metrics{
		requests: counter("requests_total", "Requests of kube-apiserver, by their gRPC code.", "shard", "kind", "operation", "code"),
		seconds:  counter("request_seconds_total", "The time that those requests took.", "shard", "kind"),
		written:  counter("written_bytes_total", "The size of the objects that were stored.", "shard", "kind"),
		watches:  gauge("watches", "Open watches.", "shard", "kind"),
		durations: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "request_duration_seconds", Help: "The time of each request.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
		}, []string{"shard"}),
		up:          prometheus.NewDesc(prefix+"shard_up", "1 while a member with a quorum answers the router.", []string{"shard"}, nil),
		repeats:     counter("repeats_total", "Attempts that had no effect, and were made again.", "shard"),
		compactions: counter("compactions_total", "Compactions through this router.", "shard"),
		prefix:      stats.PrefixOf(keyPrefix),
		kinds:       map[string]bool{},
	}
}

// collectUp goes by the generation that has the shard's kinds, and by the later one while two share them.
func (r *Router) collectUp(to chan<- prometheus.Metric) {
	latest := map[string]*upstream{}
	for _, u := range r.now.Load().owners() {
		if other := latest[u.name]; other == nil || other.generation < u.generation {
			latest[u.name] = u
		}
	}
	for name, u := range latest {
		var up float64
		if u.now.Load().downSince.IsZero() {
			up = 1
		}
		to <- prometheus.MustNewConstMetric(r.metrics.up, prometheus.GaugeValue, up, name)
	}
}

func (m *metrics) kindOf(key []byte) string {
	kind := m.prefix.KindOf(string(key) + "/") // so that a bare key counts too
	if kind.Class == stats.Unknown || kind.Class == stats.Bookkeeping {
		return otherKind
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.kinds[kind.Name] && len(m.kinds) == maxKinds {
		return otherKind
	}
	m.kinds[kind.Name] = true
	return kind.Name
}

func (m *metrics) watchesOf(u *upstream, key []byte) prometheus.Gauge {
	return m.watches.WithLabelValues(u.name, m.kindOf(key))
}

// measurement is of one request.
type measurement struct {
	metrics                *metrics
	shard, kind, operation string
	began                  time.Time
}

func (m *metrics) begin(u *upstream, key []byte, operation string) measurement {
	return measurement{m, u.name, m.kindOf(key), operation, time.Now()}
}

func (m measurement) wrote(bytes int) {
	m.metrics.written.WithLabelValues(m.shard, m.kind).Add(float64(bytes))
}

// end is to be deferred.
func (m measurement) end(err *error) {
	took := time.Since(m.began).Seconds()
	m.metrics.requests.WithLabelValues(m.shard, m.kind, m.operation, status.Code(*err).String()).Inc()
	m.metrics.seconds.WithLabelValues(m.shard, m.kind).Add(took)
	m.metrics.durations.WithLabelValues(m.shard).Observe(took)
}
